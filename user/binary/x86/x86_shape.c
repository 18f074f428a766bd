#include "binary/x86/x86_shape.h"

#include <xxhash.h>

enum {
	MAX_IMAGE_BYTES = 1 << 28
};

/* Code that is linked for a fixed address holds addresses as plain numbers. */
static uint64_t unless_address(uint64_t load_base, uint64_t value)
{
	return load_base && value - load_base < MAX_IMAGE_BYTES ? 0 : value;
}

static bool is_stack_or_global(const ZydisDecodedOperandMem *memory)
{
	switch (memory->base) {
	case ZYDIS_REGISTER_RIP:
	case ZYDIS_REGISTER_RSP:
	case ZYDIS_REGISTER_ESP:
		return true;
	case ZYDIS_REGISTER_RBP:
	case ZYDIS_REGISTER_EBP:
		return memory->disp.value < 0;
	case ZYDIS_REGISTER_NONE:
		return memory->index == ZYDIS_REGISTER_NONE;
	default:
		return false;
	}
}

static uint64_t operand_value(uint64_t load_base, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative)
		return unless_address(load_base, operand->imm.value.u);
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !is_stack_or_global(&operand->mem))
		return unless_address(load_base, operand->mem.disp.value) << 4 | operand->mem.scale;
	return 0;
}

static uint32_t hash_of(uint64_t load_base, const struct x86_instruction *instruction)
{
	uint64_t parts[2 * ZYDIS_MAX_OPERAND_COUNT];
	/* A jump's size depends on how far it goes. */
	size_t count = instruction->target ? 0 : instruction->decoded.operand_count_visible;

	for (size_t i = 0; i < count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		parts[2 * i] = (uint64_t)operand->type << 16 | operand->size;
		parts[2 * i + 1] = operand_value(load_base, operand);
	}
	return XXH3_64bits_withSeed(count ? parts : NULL, 2 * count * sizeof(*parts),
				    instruction->decoded.mnemonic);
}

static bool may_miss(const struct x86_instruction *instruction)
{
	for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
		    !is_stack_or_global(&operand->mem))
			return true;
	}
	return false;
}

bool x86_shape(const struct arch *arch, struct code_span span, uint64_t addr, uint64_t load_base,
	       struct instruction_shape *out)
{
	struct x86_code code = x86_code_in(arch, span);
	struct x86_instruction instruction;

	if (!x86_decode(&code, addr, &instruction))
		return false;

	bool is_padding = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP;
	*out = (struct instruction_shape){ hash_of(load_base, &instruction), instruction.length,
					   is_padding, !is_padding && may_miss(&instruction) };
	return true;
}
