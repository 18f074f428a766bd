#include "analysis/code/instruction.h"

struct instruction *instruction_list(const struct profile *profile, const struct code *code)
{
	struct instruction *list = NULL;

	for (uint64_t offset = 0; offset < code->size; offset += arrlast(list).length)
		arrput(list, instruction_at(profile, code, code->addr + offset));
	return list;
}

static int compare_with_instruction(const void *key, const void *item)
{
	const struct instruction *instruction = item;
	uint64_t addr = *(const uint64_t *)key;

	return addr < instruction->addr ? -1 : addr - instruction->addr >= instruction->length;
}

uint32_t instruction_find(const struct instruction *list, uint64_t addr)
{
	const struct instruction *found =
		list ? bsearch(&addr, list, arrlenu(list), sizeof(*list), compare_with_instruction)
		     : NULL;

	return found ? found - list : NO_ID;
}
