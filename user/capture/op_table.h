/*
 * Fills the table of bpf/trace_op.h, in memory that the caller provides and that BPF may be
 * reading. Code is translated by following its branches outward from where a trace is likely to
 * run.
 */
#pragma once

#include "binary/x86.h"
#include "bpf/trace_op.h"

struct op_table {
	struct trace_op *ops;
	uint32_t *slots;   /* TRACE_SLOTS_PER_OP for each operation, all 0 at first */
	uint32_t capacity; /* of operations: a power of two, up to 1 << TRACE_POSITION_BITS */
	uint32_t count;
	uint32_t used_places;
	bool is_full; /* some code has been left out for want of room */
};

/* Gives places to the first `size` bytes of a file. */
bool op_table_new_span(struct op_table *table, uint64_t size, struct trace_span *out);

/* The position of the first operation at `place`, or 0. */
uint32_t op_table_find(const struct op_table *table, uint32_t place);

/*
 * Translates from `place` onward, nearest code first, until about `budget` instructions have been
 * added. The addresses of `code` are places. Returns the number added.
 */
size_t op_table_explore(struct op_table *table, const struct x86_code *code, uint32_t place,
			size_t budget);
