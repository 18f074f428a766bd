/* Copies a type, with the layout of its members, into a profile. */
#pragma once

#include "binary/data/type_table.h"
#include "profile/profile.h"

/* Returns its row in data_types. Copies of one type in many units and objects share a row. */
uint32_t data_layout_add(struct profile *profile, struct type_table *table, uint32_t type);
