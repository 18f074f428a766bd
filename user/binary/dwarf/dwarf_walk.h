/* Visits the debug entries below one, parents first, without recursion. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

enum {
	MAX_ENTRY_DEPTH = 512
};

struct dwarf_walk {
	Dwarf_Die path[MAX_ENTRY_DEPTH];
	size_t depth; /* of the current entry; the start is 0 */
};

/* The next entry, or NULL after the last. */
Dwarf_Die *dwarf_walk_next(struct dwarf_walk *walk, bool into_children);
