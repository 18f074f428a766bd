/* Finds the other half of a skeleton unit (-gsplit-dwarf), in a .dwo file or a .dwp package. */
#pragma once

#include "binary/dwarf/dwarf_view.h"
#include "binary/file_access.h"

/* Fill in the first three; the rest start as zeros. */
struct split_units {
	const struct elf_file *program;
	const struct file_access *access;
	const struct dwarf_view *skeletons;

	bool is_package_sought;
	struct elf_file *package;
	struct dwarf_view packaged; /* all its sections, of which each unit has a slice */
	struct dwarf_view **views;  /* growable array */
};

/* False if no unit with the skeleton's id is found. */
bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *out);
void split_units_clear(struct split_units *units);
