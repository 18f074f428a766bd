/* Visits the debug entries below one, parents first, without recursion. */
#pragma once

#include <elfutils/libdw.h>

enum {
	MAX_ENTRY_DEPTH = 512
};

struct dwarf_walk {
	Dwarf_Die path[MAX_ENTRY_DEPTH];
	size_t depth; /* of the current entry; the start is 0 */
};

static inline Dwarf_Die *dwarf_walk_next(struct dwarf_walk *walk, bool into_children)
{
	Dwarf_Die *at = &walk->path[walk->depth];

	if (into_children && walk->depth + 1 < MAX_ENTRY_DEPTH && dwarf_child(at, at + 1) == 0)
		return &walk->path[++walk->depth];
	for (; walk->depth; walk->depth--, at--)
		if (dwarf_siblingof(at, at) == 0)
			return at;
	return NULL;
}
