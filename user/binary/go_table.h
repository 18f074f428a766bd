/*
 * The function table that the Go linker leaves in every program, stripped or not (.gopclntab, Go
 * 1.18 and later): names, bounds, lines, inlined calls and frame sizes. Addresses are the ELF
 * file's. The table and every string that it yields point into the Elf, which must outlive them.
 */
#pragma once

#include <libelf.h>

#include "binary/object.h"

struct go_table;

/* NULL if the file holds no Go code, or in a layout that is not known. */
struct go_table *go_table_open(Elf *elf);
void go_table_free(struct go_table *table);
DEFINE_AUTO(go_table)

/* False outside Go functions, as in the C part of a cgo program. */
bool go_table_symbol(const struct go_table *table, uint64_t addr, struct symbol *out);

/* As object_source(): innermost first, and 0 if nothing is known. */
size_t go_table_source(const struct go_table *table, uint64_t addr,
		       struct source_frame frames[MAX_INLINE_DEPTH]);
