#include "binary/x86/x86_data_step.h"

#include "binary/x86/x86.h"

#define BIT(n) (1U << (n))
#define CALLER_SAVED                                                                               \
	(BIT(CPU_AX) | BIT(CPU_CX) | BIT(CPU_DX) | BIT(CPU_SI) | BIT(CPU_DI) | BIT(CPU_R8) |       \
	 BIT(CPU_R9) | BIT(CPU_R10) | BIT(CPU_R11))
#define ANY_REP (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

enum {
	CANARY_OFFSET = 0x28, /* from the thread pointer */
	NO_CONDITION = UINT8_MAX,
};

static const uint8_t argument_regs[] = { CPU_DI, CPU_SI, CPU_DX, CPU_CX, CPU_R8, CPU_R9 };

static uint8_t reg_of(ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_NONE)
		return REG_NONE;

	int number = x86_cpu_reg(reg);
	return number < 0 ? REG_UNTRACKED : number;
}

static struct memory_operand memory_of(const struct x86_instruction *instruction,
				       const ZydisDecodedOperand *operand)
{
	struct memory_operand memory = {
		.displacement = operand->mem.disp.value,
		.size = operand->size / 8,
		.base = reg_of(operand->mem.base),
		.index = reg_of(operand->mem.index),
		.scale = operand->mem.scale,
		.is_per_thread = operand->mem.segment == ZYDIS_REGISTER_FS ||
				 operand->mem.segment == ZYDIS_REGISTER_GS,
	};

	if (operand->mem.base == ZYDIS_REGISTER_RIP) {
		memory.base = REG_IMAGE;
		memory.displacement += instruction->addr + instruction->length;
	}
	return memory;
}

static bool is_canary(const struct memory_operand *memory)
{
	return memory->is_per_thread && memory->base == REG_NONE && memory->index == REG_NONE &&
	       memory->displacement == CANARY_OFFSET;
}

/* Of two memory operands, as a string move has, the first is the one that is written. */
static void read_operands(const struct x86_instruction *instruction, struct data_step *out)
{
	bool has_memory = false;

	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_written &&
		    reg_of(operand->reg.value) < CPU_REG_COUNT)
			out->written |= BIT(reg_of(operand->reg.value));
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || has_memory ||
		    (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
		     (operand->mem.base == ZYDIS_REGISTER_RSP ||
		      instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE)))
			continue;
		has_memory = true;
		out->memory = memory_of(instruction, operand);
		out->touches_data =
			operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN && !is_canary(&out->memory);
		out->is_store = is_written;
	}
}

static void set_source(const ZydisDecodedOperand *operand, struct data_step *out)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		out->source = out->touches_data ? FROM_MEMORY : REG_UNTRACKED;
	} else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		out->source = FROM_CONSTANT;
		out->constant = operand->imm.value.s;
	} else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= 32) {
		out->source = reg_of(operand->reg.value);
	}
}

static enum step_action with_constant(struct data_step *out, enum step_action action,
				      int64_t constant)
{
	out->source = action == DO_MULTIPLY ? out->dest : FROM_CONSTANT;
	out->constant = constant;
	return action;
}

/* For an instruction whose first operand is a whole general register. */
static enum step_action register_action(const struct x86_instruction *instruction,
					struct data_step *out)
{
	bool has_constant = out->source == FROM_CONSTANT;

	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVZX:
		out->is_narrow = true;
		return DO_COPY;
	case ZYDIS_MNEMONIC_MOV:
		return DO_COPY;
	case ZYDIS_MNEMONIC_LEA:
		return DO_ADDRESS;
	case ZYDIS_MNEMONIC_ADD:
		return DO_ADD;
	case ZYDIS_MNEMONIC_SUB:
		return DO_SUBTRACT;
	case ZYDIS_MNEMONIC_INC:
		return with_constant(out, DO_ADD, 1);
	case ZYDIS_MNEMONIC_DEC:
		return with_constant(out, DO_ADD, -1);
	case ZYDIS_MNEMONIC_NEG:
		return with_constant(out, DO_MULTIPLY, -1);
	case ZYDIS_MNEMONIC_XOR:
		return out->source == out->dest ? with_constant(out, DO_COPY, 0) : DO_OTHER;
	case ZYDIS_MNEMONIC_SHL:
		return has_constant && (uint64_t)out->constant < 31
			       ? with_constant(out, DO_MULTIPLY, BIT(out->constant))
			       : DO_OTHER;
	case ZYDIS_MNEMONIC_IMUL:
		if (instruction->decoded.operand_count_visible != 3)
			return DO_OTHER;
		out->constant = instruction->operands[2].imm.value.s;
		return DO_MULTIPLY;
	case ZYDIS_MNEMONIC_AND:
		return has_constant ? DO_MASK : DO_OTHER;
	default:
		return instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV ? DO_SELECT
										 : DO_OTHER;
	}
}

static enum step_action action_of(const struct x86_instruction *instruction, struct data_step *out)
{
	const ZydisDecodedOperand *first = &instruction->operands[0];
	unsigned count = instruction->decoded.operand_count_visible;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3) {
		out->touches_data = false;
		return DO_NOTHING;
	}
	if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL) {
		out->written = CALLER_SAVED;
		return DO_CALL;
	}
	if (instruction->flow == FLOW_SYSTEM)
		out->written |= BIT(CPU_AX);
	if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
		return DO_LEAVE;
	if (count && first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->size >= 32)
		out->dest = reg_of(first->reg.value);
	if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ)
		return DO_POP;
	if (count)
		set_source(&instruction->operands[count > 1], out);
	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
		return DO_PUSH;
	out->is_narrow = count && first->size < 64;
	if (mnemonic == ZYDIS_MNEMONIC_MOV && out->is_store)
		return DO_STORE;
	if (mnemonic == ZYDIS_MNEMONIC_CDQE) {
		out->dest = out->source = CPU_AX;
		out->is_narrow = true;
		return DO_COPY;
	}
	return out->dest < CPU_REG_COUNT ? register_action(instruction, out) : DO_OTHER;
}

static uint8_t condition_of(const ZydisDecodedInstruction *decoded)
{
	unsigned row = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70;

	return (decoded->opcode & 0xf0) == row ? decoded->opcode & 0xf : NO_CONDITION;
}

static bool can_fuse(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST;
}

static unsigned decode_step(const struct code_span *span, uint64_t addr, struct data_step *out)
{
	struct x86_code code = { span->bytes, span->size, span->addr, false };
	struct x86_instruction instruction;

	*out = (struct data_step){
		.addr = addr, .dest = REG_UNTRACKED, .source = REG_UNTRACKED, .flow = FLOW_STOP
	};
	if (!x86_decode(&code, addr, &instruction))
		return 1;
	out->flow = instruction.flow;
	out->target = instruction.target;
	out->condition = condition_of(&instruction.decoded);
	out->can_fuse = can_fuse(instruction.decoded.mnemonic);
	out->is_repeated = instruction.decoded.attributes & ANY_REP;
	read_operands(&instruction, out);
	out->action = action_of(&instruction, out);
	return instruction.length;
}

static uint16_t jump_flags(const struct cpu_state *state)
{
	return state->flags & (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF |
			       ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF);
}

static bool may_go(const struct data_step *jump, uint16_t flags, bool is_taken)
{
	bool carry = flags & ZYDIS_CPUFLAG_CF, zero = flags & ZYDIS_CPUFLAG_ZF;
	bool sign = flags & ZYDIS_CPUFLAG_SF, overflow = flags & ZYDIS_CPUFLAG_OF;
	const bool holds[] = {
		overflow,
		carry,
		zero,
		carry || zero,
		sign,
		flags & ZYDIS_CPUFLAG_PF,
		sign != overflow,
		zero || sign != overflow,
	};

	/* Each odd condition is the opposite of the one before it. */
	return jump->condition == NO_CONDITION ||
	       (holds[jump->condition / 2] != (jump->condition & 1)) == is_taken;
}

const struct arch_data x86_64_data = {
	.argument_regs = argument_regs,
	.argument_reg_count = ARRAY_SIZE(argument_regs),
	.entry_depth = 8, /* the return address */
	.decode_step = decode_step,
	.jump_flags = jump_flags,
	.may_go = may_go,
};
