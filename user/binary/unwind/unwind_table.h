/*
 * The unwind rules of one piece of a file's code, as sorted rows. The BPF program and the walker in
 * user space both step by these rows. unwind_compiler.h says where they come from.
 */
#pragma once

#include "base/memory.h"
#include "bpf/unwind_rule.h"

enum {
	/* Code is compiled in aligned pieces of this size, each when it is first needed. */
	UNWIND_PIECE_BITS = 17,
	UNWIND_PIECE_BYTES = 1 << UNWIND_PIECE_BITS,

	/* This much code has about a cache line of rows. */
	UNWIND_BUCKET_BYTES = 256,
	UNWIND_BUCKETS = UNWIND_PIECE_BYTES / UNWIND_BUCKET_BYTES,
};

/* Holds from its address to the next row's. */
struct unwind_row {
	uint32_t offset; /* from the table's base */
	uint32_t rule;	 /* index in the table's rules */
};

struct unwind_table {
	uint64_t base;		   /* the object address at which the piece starts */
	struct unwind_row *rows;   /* growable array; gaps, and the last row, have rule 0 */
	struct unwind_rule *rules; /* growable array of distinct rules; rule 0 is UNWIND_NO_RULE */

	/* To narrow searches: how many rows start below each bucket, and below the piece's end. */
	uint32_t rows_below[UNWIND_BUCKETS + 1];
};

/* Takes the two arrays. */
struct unwind_table *unwind_table_new(uint64_t base, struct unwind_row *rows,
				      struct unwind_rule *rules);
void unwind_table_free(struct unwind_table *table);
DEFINE_AUTO(unwind_table)

/* How many rows start at or below `offset`. */
size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t offset);

/* Never NULL: code that no row covers, as outside the piece, gets rule 0. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t addr);
