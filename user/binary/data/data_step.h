/* An instruction, reduced to what it does to pointers and which memory it touches. */
#pragma once

#include "binary/arch.h"

enum {
	REG_UNTRACKED = REG_SLOTS, /* any other register; its value is never known */
	REG_COUNT,
	REG_NONE,
	REG_IMAGE, /* as a base: the displacement is an object address */
};

/* What becomes of `dest`, given the source. Any other register in `written` becomes unknown. */
enum step_action {
	DO_OTHER,
	DO_NOTHING, /* padding, if nothing leads to it */
	DO_COPY,
	DO_ADDRESS, /* of the memory operand, which is not touched */
	DO_ADD,
	DO_SUBTRACT,
	DO_MULTIPLY, /* the source by `constant` */
	DO_MASK,     /* with `constant` */
	DO_SELECT,   /* itself or the source */
	DO_STORE,    /* the source goes to memory */
	DO_PUSH,
	DO_POP,
	DO_LEAVE,
	DO_CALL,
};

enum step_source {
	FROM_CONSTANT = REG_IMAGE + 1, /* lesser values are registers */
	FROM_MEMORY,
};

struct memory_operand {
	int64_t displacement;
	uint16_t size;
	uint8_t base, index, scale;
	bool is_per_thread; /* the thread pointer, or the CPU's own base, is added */
};

struct data_step {
	uint64_t addr;
	uint64_t target; /* of a direct jump or call */
	int64_t constant;
	struct memory_operand memory;
	uint16_t written;  /* a bit for each register's slot */
	uint8_t action;	   /* enum step_action */
	uint8_t dest;	   /* a register */
	uint8_t source;	   /* a register, or enum step_source */
	uint8_t flow;	   /* enum code_flow */
	uint8_t condition; /* of a conditional jump, for the architecture's may_go() */
	bool is_narrow;	   /* the result is too short to be a pointer */
	bool touches_data; /* saving registers and return addresses does not count */
	bool is_store;
	bool can_fuse;	  /* with a conditional jump after it, and the two then end together */
	bool is_repeated; /* an interrupt can arrive in the middle of it */
};

/*
 * The part of an architecture's table that the data-flow analysis needs. The analysis takes words
 * to be 8 bytes, each slot to have its register's DWARF number, and thread-locals to lie below the
 * thread pointer.
 */
struct arch_data {
	const uint8_t *argument_regs; /* in the order that they carry arguments in */
	size_t argument_reg_count;
	int entry_depth; /* how far the stack pointer is below the CFA on entry to a function */

	/* Returns the instruction's length. A byte that starts none is a step that does not go on.
	 */
	unsigned (*decode_step)(const struct code_span *code, uint64_t addr, struct data_step *out);

	/* The flags that conditional jumps depend on. */
	uint16_t (*jump_flags)(const struct cpu_state *state);

	/* Whether a conditional jump that left these flags can have gone that way. */
	bool (*may_go)(const struct data_step *jump, uint16_t flags, bool is_taken);
};
