/* Reads what one DWARF entry says of its type. Unlike libdw's, these see into type units. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Leaves `out` alone if the entry itself has no such constant. */
bool dwarf_entry_number(Dwarf_Die *die, unsigned attribute, uint64_t *out);

/* Looks through typedefs and qualifiers; `named` gets the last typedef, if any. False for void. */
bool dwarf_entry_type(Dwarf_Die *typed, Dwarf_Die *out, Dwarf_Die *named);

/* Of a type that dwarf_entry_type() gave; 0 if it is not known. */
uint64_t dwarf_entry_size(Dwarf_Die *type);
