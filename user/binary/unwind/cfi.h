/* DWARF call frame information: the entries of .eh_frame and .debug_frame, as unwind rows. */
#pragma once

#include "binary/unwind/unwind_builder.h"

enum cfi_format {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
};

/* The file's .eh_frame, found through its program headers if it has no such section. */
struct elf_extent cfi_find_eh_frame(const struct elf_layout *layout);

/* Adds what the table still lacks. A malformed entry is passed over. */
void cfi_compile(struct unwind_builder *builder, struct elf_extent section, enum cfi_format format);
