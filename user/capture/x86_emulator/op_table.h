/*
 * Fills the table of bpf/x86/trace_op.h, in memory that the caller provides and that BPF may be
 * reading. Code is translated by following its branches outward from where a trace is likely to
 * run.
 */
#pragma once

#include "capture/x86_emulator/translator.h"

struct op_memory {
	struct trace_op *ops;
	uint32_t *slots;   /* TRACE_SLOTS_PER_OP for each operation, all 0 at first */
	uint32_t capacity; /* of operations: a power of two, up to 1 << TRACE_POSITION_BITS */
};

/* One that is all zeros is empty, and is to be moved into some memory. */
struct op_table {
	struct op_memory memory;
	uint32_t count;
	uint32_t used_places;
	bool is_full; /* some code has been left out for want of room */

	/* Places of the pointers, such as GOT entries, through which new code jumps or calls. */
	uint64_t *pointers; /* growable array, which the caller empties */

	/* Which places are translated. Asking the index would miss the cache each time. */
	struct idmap page_numbers;
	struct page_marks *pages; /* growable array */

	struct translator translator;
};

/* Frees all but the caller's memory. */
void op_table_clear(struct op_table *table);

/* Copies the table into new memory, which is at least as large, and goes on there. */
void op_table_move(struct op_table *table, struct op_memory memory);

/* Forgets all code and places. The table must then be moved, and never writes its old memory. */
void op_table_empty(struct op_table *table);

/* Gives places to the first `size` bytes of a file. */
bool op_table_new_span(struct op_table *table, uint64_t size, struct trace_span *out);

/*
 * Translates the rest of the function at `place`, then the functions that it calls, nearest first,
 * until `budget` instructions have been added. The addresses of `code` are places. Returns how
 * many.
 */
size_t op_table_explore(struct op_table *table, const struct x86_code *code, uint32_t place,
			size_t budget);

/*
 * Translates all of a function whose bounds are known, and so the cases of its jump tables too.
 * Then as much again of what it calls. Returns how many instructions.
 */
size_t op_table_sweep(struct op_table *table, const struct x86_code *code, uint64_t start,
		      uint64_t size);

/* Whether the instruction at a place has been translated. */
bool op_table_has(const struct op_table *table, uint32_t place);

/* The position of its first operation, as the index gives it; 0 if it is not there. */
uint32_t op_table_find(const struct op_table *table, uint32_t place);
