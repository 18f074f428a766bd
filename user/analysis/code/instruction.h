/* A profile's saved code, as instructions of no particular machine. */
#pragma once

#include <linux/perf_event.h>

#include "binary/arch.h"
#include "profile/profile.h"

struct instruction {
	uint64_t addr;
	uint64_t target; /* of a direct jump or call; else 0 */
	uint8_t length;
	uint8_t branch_type; /* PERF_BR_COND and so on; PERF_BR_UNKNOWN if it is no branch */
	bool goes_on;	     /* the next instruction can follow, at once or after a call */
};

/* The saved code around an address; NULL if there is none, or it is a machine's we cannot read. */
const struct code *instruction_code_at(const struct profile *profile, uint32_t object,
				       uint64_t addr);

/* The code's architecture, or NULL if it is one that we cannot read, and its bytes to decode. */
const struct arch *instruction_set_of(const struct profile *profile, const struct code *code,
				      struct code_span *span);

/* A byte that starts no valid instruction yields one of length 1 that does not go on. */
struct instruction instruction_at(const struct profile *profile, const struct code *code,
				  uint64_t addr);

/* As a disassembler prints it; a direct jump or call is printed without its target. */
void instruction_format(const struct profile *profile, const struct code *code, uint64_t addr,
			char *text, size_t size);

/* All of a symbol's instructions in order: a growable array to be freed. */
struct instruction *instruction_list(const struct profile *profile, const struct code *code);

/* The index of the listed instruction that holds an address, or NO_ID. */
uint32_t instruction_find(const struct instruction *list, uint64_t addr);

static inline bool branch_type_is_indirect(uint8_t type)
{
	return type == PERF_BR_IND || type == PERF_BR_IND_CALL;
}

static inline bool branch_type_is_jump(uint8_t type)
{
	return type == PERF_BR_COND || type == PERF_BR_UNCOND || type == PERF_BR_IND;
}
