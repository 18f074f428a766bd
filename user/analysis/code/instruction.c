#include "analysis/code/instruction.h"

#include <elf.h>
#include <stdio.h>

/* A run that does not name its machine is taken to be from one like ours. */
static const struct arch *arch_of(uint16_t machine, const struct profile_object *object)
{
	const struct arch *arch = machine == EM_NONE ? arch_host() : arch_for(machine);

	return arch && (arch->word_size == 4) != object->is_32_bit ? arch->other_width : arch;
}

/* An object does not say which run it came from, so this is NULL unless they all agree. */
static const struct arch *arch_of_object(const struct profile *profile, uint32_t id)
{
	const struct profile_object *object = &profile->objects[id];
	uint16_t machine = EM_NONE;

	array_for_each(run, profile->runs) {
		if (run->machine == EM_NONE || run->machine == machine)
			continue;
		if (machine != EM_NONE && arch_of(run->machine, object) != arch_of(machine, object))
			return NULL;
		machine = run->machine;
	}
	return arch_of(machine, object);
}

const struct code *instruction_code_at(const struct profile *profile, uint32_t object,
				       uint64_t addr)
{
	return arch_of_object(profile, object) ? profile_code_at(profile, object, addr) : NULL;
}

const struct arch *instruction_set_of(const struct profile *profile, const struct code *code,
				      struct code_span *span)
{
	*span = (struct code_span){ profile->code_bytes + code->first_byte, code->size,
				    code->addr };
	return arch_of_object(profile, profile->functions[code->function].object);
}

struct instruction instruction_at(const struct profile *profile, const struct code *code,
				  uint64_t addr)
{
	static const uint8_t branch_types[] = {
		[FLOW_NEXT] = PERF_BR_UNKNOWN, [FLOW_CONDITIONAL] = PERF_BR_COND,
		[FLOW_JUMP] = PERF_BR_UNCOND,  [FLOW_INDIRECT_JUMP] = PERF_BR_IND,
		[FLOW_CALL] = PERF_BR_CALL,    [FLOW_INDIRECT_CALL] = PERF_BR_IND_CALL,
		[FLOW_RETURN] = PERF_BR_RET,   [FLOW_SYSTEM] = PERF_BR_SYSCALL,
		[FLOW_STOP] = PERF_BR_UNKNOWN,
	};
	struct instruction_outline outline;
	struct code_span span;
	const struct arch *arch = instruction_set_of(profile, code, &span);

	if (!arch || !arch->decode(arch, span, addr, &outline))
		return (struct instruction){ .addr = addr, .length = 1 };
	return (struct instruction){ .addr = addr,
				     .target = outline.target,
				     .length = outline.length,
				     .branch_type = branch_types[outline.flow],
				     .goes_on = code_flow_goes_on(outline.flow) };
}

void instruction_format(const struct profile *profile, const struct code *code, uint64_t addr,
			char *text, size_t size)
{
	struct code_span span;
	const struct arch *arch = instruction_set_of(profile, code, &span);

	if (!arch || !arch->format(arch, span, addr, text, size))
		snprintf(text, size, "(bad)");
}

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
