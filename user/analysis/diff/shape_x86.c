#include "analysis/diff/shape.h"

#include <xxhash.h>

#include "analysis/code/instruction_x86.h"

enum {
	MAX_IMAGE_BYTES = 1 << 28
};

static const struct profile_object *object_of(const struct profile *profile,
					      const struct code *code)
{
	return &profile->objects[profile->functions[code->function].object];
}

static bool decode(const struct profile *profile, const struct code *code, uint64_t addr,
		   struct x86_instruction *out)
{
	struct x86_code bytes = x86_code_of(profile, code);

	return x86_decode(&bytes, addr, out);
}

/* Code that is linked for a fixed address holds addresses as plain numbers. */
static uint64_t unless_address(const struct profile_object *object, uint64_t value)
{
	return object->load_base && value - object->load_base < MAX_IMAGE_BYTES ? 0 : value;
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

static uint64_t operand_value(const struct profile_object *object,
			      const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative)
		return unless_address(object, operand->imm.value.u);
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !is_stack_or_global(&operand->mem))
		return unless_address(object, operand->mem.disp.value) << 4 | operand->mem.scale;
	return 0;
}

static uint32_t shape_of(const struct profile_object *object,
			 const struct x86_instruction *instruction)
{
	uint64_t parts[2 * ZYDIS_MAX_OPERAND_COUNT];
	/* A jump's size depends on how far it goes. */
	size_t count = instruction->target ? 0 : instruction->decoded.operand_count_visible;

	for (size_t i = 0; i < count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		parts[2 * i] = (uint64_t)operand->type << 16 | operand->size;
		parts[2 * i + 1] = operand_value(object, operand);
	}
	return XXH3_64bits_withSeed(count ? parts : NULL, 2 * count * sizeof(*parts),
				    instruction->decoded.mnemonic);
}

uint32_t *shape_list(const struct profile *profile, const struct code *code, uint64_t start,
		     uint64_t limit)
{
	uint32_t *shapes = NULL;

	for (uint64_t addr = start; addr < limit;) {
		struct x86_instruction instruction;

		if (!decode(profile, code, addr, &instruction)) {
			addr++;
			continue;
		}
		if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
			arrput(shapes, shape_of(object_of(profile, code), &instruction));
		addr += instruction.length;
	}
	return shapes;
}

bool shape_may_miss(const struct profile *profile, const struct code *code, uint64_t addr)
{
	struct x86_instruction instruction;

	if (!decode(profile, code, addr, &instruction) ||
	    instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
		return false;
	for (size_t i = 0; i < instruction.decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction.operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
		    !is_stack_or_global(&operand->mem))
			return true;
	}
	return false;
}

uint64_t shape_hash(const uint32_t *shapes)
{
	return XXH3_64bits(shapes, arrlenu(shapes) * sizeof(*shapes)) | 1;
}

uint64_t *shape_grams(const uint32_t *shapes, uint64_t seed)
{
	uint64_t *grams = NULL;

	array_for_each(shape, shapes) {
		uint64_t both = idmap_pair(shape == shapes ? 0 : shape[-1], *shape);

		arrput(grams, XXH3_64bits_withSeed(&both, sizeof(both), seed));
	}
	return grams;
}
