/* Functions by address, with one name chosen for each. One that is all zeros is empty. */
#pragma once

#include "base/memory.h"

/* Of several names for one address, a higher rank wins. */
enum symbol_rank {
	RANK_LABEL,
	RANK_LOCAL,
	RANK_EXPORTED,
	RANK_INDIRECT, /* an ifunc, whose address is that of its resolver */
};

struct raw_symbol {
	uint64_t start;
	const char *name; /* borrowed, and as the linker knows it; NULL only ends its neighbour */
	uint32_t size;
	uint8_t rank;
	bool is_unsized; /* then `size` is only a limit, which the next symbol may lower */
};

struct symbol_table {
	struct raw_symbol *symbols; /* growable array: add to it, then seal the table */

	/* A growable array to narrow searches: how many symbols start below each bucket. */
	uint32_t *buckets;
	unsigned bucket_shift; /* buckets are of this many bits, from the first symbol on */
};

void symbol_table_seal(struct symbol_table *table);
void symbol_table_clear(struct symbol_table *table);

/* For a table that is learnt one symbol at a time, and never sealed. */
void symbol_table_insert(struct symbol_table *table, struct raw_symbol symbol);

/* The innermost symbol around `addr`, or NULL. */
const struct raw_symbol *symbol_table_find(const struct symbol_table *table, uint64_t addr);
