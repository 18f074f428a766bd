/*
 * DWARF call frame information as a source of unwind rows. The sorted table that linkers put in
 * .eh_frame_hdr leads straight to a function's entry. A section without one is indexed when it is
 * opened. Each source borrows the builder, and passes over entries that are malformed.
 */
#pragma once

#include "binary/unwind/unwind_source.h"

/* The file's .eh_frame, found through its program headers if it has no such section. */
struct unwind_source cfi_open_eh_frame(const struct unwind_builder *builder);

/* The .debug_frame of the file or of its debug file, compressed or not. */
struct unwind_source cfi_open_debug_frame(const struct unwind_builder *builder, Elf *elf);
