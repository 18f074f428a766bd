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
	struct range_map stubs;		   /* the PLT, which the linker made */
	bool has_sought_unlisted;
	bool lacks_unlisted; /* the view is an excerpt without them */
	uint32_t reached;    /* libdw knows the listed units up to this one */
};

/* The view needs only its .debug_aranges so far. */
void dwarf_units_init(struct dwarf_units *units, const struct dwarf_view *view,
		      const struct elf_file *holder);
void dwarf_units_clear(struct dwarf_units *units);

bool dwarf_units_is_stub(struct dwarf_units *units, uint64_t addr);

/* The view is an excerpt, with only the units whose old offsets `moved` maps to new ones. */
void dwarf_units_narrow(struct dwarf_units *units, const struct idmap *moved, bool has_unlisted);

/* Whether the view says all that the file does of an address. This must hold for the next. */
bool dwarf_units_cover(struct dwarf_units *units, uint64_t addr);

/* A small number that stands for the unit, or NO_ID. */
uint32_t dwarf_units_find(struct dwarf_units *units, uint64_t addr);
bool dwarf_units_die(const struct dwarf_units *units, uint32_t unit, Dwarf_Die *out);

/* Maps an entry's code to `value`, and says if it has any. See dwarf_function.h for `list_base`. */
bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die, Dwarf_Addr list_base,
			    struct range_map *map, uint32_t value);
