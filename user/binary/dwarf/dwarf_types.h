/* Reads DWARF's types into a type table. */
#pragma once

#include "binary/dwarf/dwarf_index.h"

struct dwarf_types;

/* The index must outlive the result. */
struct dwarf_types *dwarf_types_new(struct dwarf_index *index);
void dwarf_types_free(struct dwarf_types *types);

struct type_table *dwarf_types_table(const struct dwarf_types *types);

/* The type of a variable or member, or what a function returns. */
uint32_t dwarf_types_of(struct dwarf_types *types, Dwarf_Die *typed);
