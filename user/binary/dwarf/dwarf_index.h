/*
 * Finds variables by address, and the definitions of classes that a unit only declares. DWARF has
 * no table of either, so units are read: first the preferred ones, and the rest only on a miss.
 */
#pragma once

#include "base/intern.h"
#include "binary/data/type_source.h"
#include "binary/dwarf/dwarf_name.h"
#include "binary/range_map.h"

struct indexed_entry {
	Dwarf_Die die;
	uint64_t addr;	/* of a variable */
	uint32_t older; /* another class of the same name, or NO_ID */
};

/* Fill in the first; the rest start as zeros. */
struct dwarf_index {
	Dwarf *dwarf;

	struct dwarf_namer namer;
	struct idmap known_units, class_by_name_hash;
	Dwarf_Die *waiting_units; /* growable array */
	bool has_all_units;
	struct indexed_entry *entries; /* growable array */
	struct range_map globals, thread_locals;
};

void dwarf_index_clear(struct dwarf_index *index);

/* Given any entry of the unit. This is the only way to a split unit. */
void dwarf_index_prefer_unit(struct dwarf_index *index, Dwarf_Die *entry);

/* `space` is SPACE_IMAGE or SPACE_BLOCK. Yields an index in `entries`, or NO_ID. */
uint32_t dwarf_index_variable(struct dwarf_index *index, enum space space, uint64_t addr);

bool dwarf_index_definition(struct dwarf_index *index, Dwarf_Die *declaration, Dwarf_Die *out);

/* Of a type or a variable. */
struct description dwarf_index_describe(struct dwarf_index *index, Dwarf_Die *die);
