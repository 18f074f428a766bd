/* Names a function from its DWARF as its symbol would: with its namespaces and class. */
#pragma once

#include <elfutils/libdw.h>

#include "base/idmap.h"

/* An entry does not know its parent, so the children of the scopes passed through are listed. */
struct dwarf_namer {
	struct idmap list_by_parent;
	Dwarf_Off **lists; /* growable arrays */
};

/* To be freed; NULL if it has none. `has_scopes` is false for C. */
char *dwarf_namer_function(struct dwarf_namer *namer, Dwarf_Die *function, bool has_scopes);
void dwarf_namer_clear(struct dwarf_namer *namer);
