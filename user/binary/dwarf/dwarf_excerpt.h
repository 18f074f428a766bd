/*
 * Takes from compressed DWARF only what some addresses need. A recording touches a few dozen of the
 * C library's two thousand units, and the rest would take more memory than the whole profile.
 *
 * The excerpt's .debug_info is those units laid end to end, which is sound as long as none refers
 * to another. Its .debug_line has their tables at the true offsets, and untouched pages between.
 */
#pragma once

#include "binary/dwarf/dwarf_units.h"

/*
 * Fills those two sections of a view that has not begun, and tells `units` where its units now lie.
 * Returns false, leaving both sections empty, if they are to be loaded whole.
 */
bool dwarf_excerpt_take(struct dwarf_view *view, struct dwarf_units *units,
			const struct elf_file *holder, const uint64_t *addrs, size_t count);

/* The second half of that, for when the view has begun and can say where the tables of lines are.
 */
void dwarf_excerpt_add_lines(struct dwarf_view *view, const struct elf_file *holder);
