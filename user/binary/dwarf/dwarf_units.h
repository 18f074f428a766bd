/* Finds the unit that describes an address, without libdw having to take in every unit first. */
#pragma once

#include "binary/dwarf/dwarf_view.h"
#include "binary/range_map.h"

struct dwarf_units {
	const struct dwarf_view *view;
	struct elf_section mapped; /* .debug_info, in the file */
	uint64_t code_start;	   /* what the linker discarded is left below this */

	Dwarf_Off *offsets;		   /* growable array: of each unit's header */
	struct range_map listed, unlisted; /* in .debug_aranges, or not */
	bool has_sought_unlisted;
	uint32_t reached; /* libdw knows the listed units up to this one */
};

void dwarf_units_init(struct dwarf_units *units, const struct dwarf_view *view,
		      const struct elf_file *holder);
void dwarf_units_clear(struct dwarf_units *units);

/* A small number that stands for the unit, or NO_ID. */
uint32_t dwarf_units_find(struct dwarf_units *units, uint64_t addr);
bool dwarf_units_die(const struct dwarf_units *units, uint32_t unit, Dwarf_Die *out);

/* Maps an entry's code to `value`, and says if it has any. See dwarf_function.h for `list_base`. */
bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die, Dwarf_Addr list_base,
			    struct range_map *map, uint32_t value);
