#include "binary/x86/x86.h"

#include <stdio.h>
#include <string.h>

static enum code_flow flow_of(const ZydisDecodedInstruction *decoded)
{
	bool is_direct = decoded->raw.imm[0].is_relative;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return FLOW_STOP;
	case ZYDIS_MNEMONIC_XEND: /* Zydis files these two under branches */
	case ZYDIS_MNEMONIC_XABORT:
		return FLOW_NEXT;
	default:
		break;
	}
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return FLOW_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSRET:
		return FLOW_RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return FLOW_SYSTEM;
	default:
		return FLOW_NEXT;
	}
}

static bool decode(const struct x86_code *code, uint64_t addr, bool with_operands,
		   struct x86_instruction *out)
{
	uint64_t offset = addr - code->addr;
	ZydisDecoderContext context;
	ZydisDecoder decoder;

	if (offset >= code->size)
		return false;
	if (code->is_32_bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, code->bytes + offset,
						      code->size - offset, &out->decoded)))
		return false;

	const struct ZydisDecodedInstructionRawImm_ *immediate = &out->decoded.raw.imm[0];
	out->addr = addr;
	out->length = out->decoded.length;
	out->flow = flow_of(&out->decoded);
	out->target = immediate->is_relative ? addr + out->length + immediate->value.u : 0;
	return !with_operands || !out->decoded.operand_count ||
	       ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &out->decoded,
						       out->operands, out->decoded.operand_count));
}

bool x86_decode(const struct x86_code *code, uint64_t addr, struct x86_instruction *out)
{
	return decode(code, addr, true, out);
}

bool x86_decode_flow(const struct x86_code *code, uint64_t addr, struct x86_instruction *out)
{
	return decode(code, addr, false, out);
}

bool x86_outline(const struct arch *arch, struct code_span span, uint64_t addr,
		 struct instruction_outline *out)
{
	struct x86_code code = x86_code_in(arch, span);
	struct x86_instruction instruction;

	if (!x86_decode_flow(&code, addr, &instruction))
		return false;
	*out = (struct instruction_outline){ instruction.target, instruction.flow,
					     instruction.length };
	return true;
}

void x86_format(const struct x86_instruction *instruction, char *text, size_t size)
{
	static const ZydisFormatterProperty switched_off[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	ZydisFormatter formatter;

	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < ARRAY_SIZE(switched_off); i++)
		ZydisFormatterSetProperty(&formatter, switched_off[i], 0);
	if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &instruction->decoded,
							instruction->operands,
							instruction->decoded.operand_count_visible,
							text, size, instruction->addr, NULL)))
		text[0] = '\0';
}

/* Zydis's names for these differ from the ones that compilers and objdump write. */
static const char *mnemonic_name(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_JZ:
		return "je";
	case ZYDIS_MNEMONIC_JNZ:
		return "jne";
	case ZYDIS_MNEMONIC_JNB:
		return "jae";
	case ZYDIS_MNEMONIC_JNBE:
		return "ja";
	case ZYDIS_MNEMONIC_JNL:
		return "jge";
	case ZYDIS_MNEMONIC_JNLE:
		return "jg";
	default:
		return ZydisMnemonicGetString(mnemonic);
	}
}

/* Zydis leaves out the star of "call *%rax". */
static void mark_indirect(char *text, size_t size)
{
	char *operand = strrchr(text, ' ');

	if (!operand++ || strchr(text, '*') || strlen(text) + 1 >= size)
		return;
	memmove(operand + 1, operand, strlen(operand) + 1);
	*operand = '*';
}

bool x86_format_for_listing(const struct arch *arch, struct code_span span, uint64_t addr,
			    char *text, size_t size)
{
	struct x86_code code = x86_code_in(arch, span);
	struct x86_instruction instruction;

	if (!x86_decode(&code, addr, &instruction))
		return false;
	if (instruction.target || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP) {
		snprintf(text, size, "%s", mnemonic_name(instruction.decoded.mnemonic));
		return true;
	}
	x86_format(&instruction, text, size);
	if (instruction.flow == FLOW_INDIRECT_CALL || instruction.flow == FLOW_INDIRECT_JUMP)
		mark_indirect(text, size);
	return true;
}

int x86_cpu_reg(ZydisRegister reg)
{
	static const uint8_t in_encoding_order[CPU_REG_COUNT] = {
		CPU_AX, CPU_CX, CPU_DX,	 CPU_BX,  CPU_SP,  CPU_BP,  CPU_SI,  CPU_DI,
		CPU_R8, CPU_R9, CPU_R10, CPU_R11, CPU_R12, CPU_R13, CPU_R14, CPU_R15,
	};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return -1;
	return in_encoding_order[whole - ZYDIS_REGISTER_RAX];
}
