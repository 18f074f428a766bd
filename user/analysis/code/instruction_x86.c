#include "analysis/code/instruction.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "analysis/code/instruction_x86.h"

const struct code *instruction_code_at(const struct profile *profile, uint32_t object,
				       uint64_t addr)
{
	array_for_each(run, profile->runs)
		if (run->machine != EM_NONE && run->machine != EM_X86_64 && run->machine != EM_386)
			return NULL;
	return profile_code_at(profile, object, addr);
}

struct x86_code x86_code_of(const struct profile *profile, const struct code *code)
{
	uint32_t object = profile->functions[code->function].object;

	return (struct x86_code){ .bytes = profile->code_bytes + code->first_byte,
				  .size = code->size,
				  .addr = code->addr,
				  .is_32_bit = profile->objects[object].is_32_bit };
}

struct instruction instruction_at(const struct profile *profile, const struct code *code,
				  uint64_t addr)
{
	static const struct {
		uint8_t branch_type;
		bool goes_on;
	} flows[] = {
		[FLOW_NEXT] = { PERF_BR_UNKNOWN, true },
		[FLOW_CONDITIONAL] = { PERF_BR_COND, true },
		[FLOW_JUMP] = { PERF_BR_UNCOND, false },
		[FLOW_INDIRECT_JUMP] = { PERF_BR_IND, false },
		[FLOW_CALL] = { PERF_BR_CALL, true },
		[FLOW_INDIRECT_CALL] = { PERF_BR_IND_CALL, true },
		[FLOW_RETURN] = { PERF_BR_RET, false },
		[FLOW_SYSTEM] = { PERF_BR_SYSCALL, true },
		[FLOW_STOP] = { PERF_BR_UNKNOWN, false },
	};
	struct x86_code bytes = x86_code_of(profile, code);
	struct x86_instruction decoded;

	if (!x86_decode_flow(&bytes, addr, &decoded))
		return (struct instruction){ .addr = addr, .length = 1 };
	return (struct instruction){ .addr = addr,
				     .target = decoded.target,
				     .length = decoded.length,
				     .branch_type = flows[decoded.flow].branch_type,
				     .goes_on = flows[decoded.flow].goes_on };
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

void instruction_format(const struct profile *profile, const struct code *code, uint64_t addr,
			char *text, size_t size)
{
	struct x86_code bytes = x86_code_of(profile, code);
	struct x86_instruction decoded;

	if (!x86_decode(&bytes, addr, &decoded)) {
		snprintf(text, size, "(bad)");
	} else if (decoded.target || decoded.decoded.mnemonic == ZYDIS_MNEMONIC_NOP) {
		snprintf(text, size, "%s", mnemonic_name(decoded.decoded.mnemonic));
	} else {
		x86_format(&decoded, text, size);
		if (decoded.flow == FLOW_INDIRECT_CALL || decoded.flow == FLOW_INDIRECT_JUMP)
			mark_indirect(text, size);
	}
}
