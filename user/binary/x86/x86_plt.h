/*
 * Names PLT stubs. Linkers lay them out in many ways, but each stub jumps through a slot that a
 * relocation fills, so the stubs are decoded and named after those relocations.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/symbol_table.h"

/* Where the stubs are, as a growable array. Cheap, and empty for other machines' files. */
struct address_range *x86_plt_ranges(const struct elf_file *file);

/* Each stub under the name of its target. `functions` names the ifuncs. */
struct symbol_table x86_plt_stubs(const struct elf_file *file,
				  const struct symbol_table *functions);
