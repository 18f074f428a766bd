/* What object_dwarf_function() yields, for those who read variables and types themselves. */
#pragma once

#include <elfutils/libdw.h>

struct dwarf_function {
	Dwarf_Die die; /* the DW_TAG_subprogram; in a unit of its own if the DWARF is split */

	/*
	 * In a split unit libdw cannot know the base of range and location lists. Where it reports
	 * a base of 0, add this.
	 */
	Dwarf_Addr list_base;
};
