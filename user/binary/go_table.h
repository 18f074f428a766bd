/*
 * The function table that the Go linker leaves in every program, stripped or not (.gopclntab, Go
 * 1.18 and later): names, bounds, lines, inlined calls and frame sizes. Addresses are the ELF
 * file's. The table and every string that it yields point into the Elf, which must outlive them.
 */
#pragma once

#include "binary/elf/elf_layout.h"
#include "binary/object.h"

struct go_table;

/* NULL if the file holds no Go code, or in a form that is not known. Borrows `layout`. */
struct go_table *go_table_open(const struct elf_layout *layout);
void go_table_free(struct go_table *table);
DEFINE_AUTO(go_table)

/* False outside Go functions, as in the C part of a cgo program. */
bool go_table_symbol(const struct go_table *table, uint64_t addr, struct symbol *out);

/* As object_source(): innermost first, and 0 if nothing is known. */
size_t go_table_source(struct go_table *table, uint64_t addr,
		       struct source_frame frames[MAX_INLINE_DEPTH]);

enum go_function_flag {
	GO_TOP_FRAME = 1, /* tracebacks stop here */
	GO_WRITES_SP =
		2, /* it sets the stack pointer in a way that the frame sizes do not follow */
};

/* A number that varies with the address, through one function. */
struct go_values {
	struct reader in;
	uint64_t start, end; /* the addresses at which `value` holds */
	int32_t value;
	uint8_t quantum;
	bool has_begun;
};

struct go_function {
	struct symbol symbol;
	uint8_t flags;		      /* enum go_function_flag */
	struct go_values frame_sizes; /* bytes below the return address */
};

/* Functions are in address order. False for one that is malformed. */
size_t go_table_count(const struct go_table *table);
uint64_t go_table_start(const struct go_table *table, size_t index);
bool go_table_function(const struct go_table *table, size_t index, struct go_function *out);

/* Moves to the first or the next range of addresses. False after the last. */
bool go_values_next(struct go_values *values);
