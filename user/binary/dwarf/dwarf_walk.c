#include "binary/dwarf/dwarf_walk.h"

#include <stdint.h>

/* A null entry ends each list of children. */
static bool is_null_entry(const Dwarf_Die *die)
{
	return *(const uint8_t *)die->addr == 0;
}

/*
 * As dwarf_siblingof(), which leaves the null entry in `next` when there is no sibling. If `next`
 * holds the one that ended this entry's children, the sibling lies just after it. Asking libdw
 * would, with most compilers but gcc, read all those children again, and so at every level.
 */
static int find_sibling(Dwarf_Die *die, Dwarf_Die *next)
{
	Dwarf_Die after;

	if (next->addr && is_null_entry(next) &&
	    dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), (uint8_t *)next->addr + 1, &after) &&
	    after.cu == die->cu) {
		*next = after;
		return is_null_entry(next);
	}
	next->addr = NULL;
	return dwarf_siblingof(die, next);
}

Dwarf_Die *dwarf_walk_next(struct dwarf_walk *walk, bool into_children)
{
	Dwarf_Die *at = &walk->path[walk->depth], next = { 0 };

	if (into_children && walk->depth + 1 < MAX_ENTRY_DEPTH && dwarf_child(at, at + 1) == 0)
		return &walk->path[++walk->depth];
	for (; walk->depth; walk->depth--, at--) {
		int result = find_sibling(at, &next);

		if (result == 0) {
			*at = next;
			return at;
		}
		if (result < 0)
			next.addr = NULL;
	}
	return NULL;
}
