/*
 * An ELF file's unwind data (.eh_frame, .debug_frame, Go's tables) compiled into sorted rows. The
 * BPF program and the walker in user space both step by these rows.
 */
#pragma once

#include <libelf.h>

#include "base/memory.h"
#include "bpf/unwind_rule.h"

enum {
	/* Code is compiled in aligned pieces of this many address bits, each when it is first
	 * needed. */
	UNWIND_PIECE_BITS = 15,
};

/* Holds from its address to the next row's. */
struct unwind_row {
	uint32_t offset; /* from the table's base */
	uint32_t rule;	 /* index in the table's rules */
};

struct unwind_function {
	uint32_t offset; /* from the table's base */
	uint32_t size;
};

struct unwind_table {
	uint64_t base;		   /* an object address */
	struct unwind_row *rows;   /* growable array; gaps, and the last row, have rule 0 */
	struct unwind_rule *rules; /* growable array of distinct rules; rule 0 is UNWIND_NO_RULE */
	struct unwind_function *functions; /* growable array, sorted */

	/* A growable array to narrow searches: how many rows start below index << bucket_shift. */
	uint32_t *buckets;
	unsigned bucket_shift;
};

/* `debug_elf` is a separate debug file, or NULL. Returns NULL if there is nothing to compile. */
struct unwind_table *unwind_table_compile(Elf *elf, Elf *debug_elf);
void unwind_table_free(struct unwind_table *table);
DEFINE_AUTO(unwind_table)

/* How many rows start at or below `offset`. */
size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t offset);

/* Never NULL: code that no row covers gets rule 0. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t addr);

/* The bounds of the function around `addr`, for naming stripped code. */
bool unwind_table_function(const struct unwind_table *table, uint64_t addr, uint64_t *start,
			   uint64_t *size);
