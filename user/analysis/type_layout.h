/* One type's members in order, with their samples, its holes and its cache lines. */
#pragma once

#include "analysis/data_heat.h"

/*
 * Adds a table for each sampled type that `name` means: with or without its keyword, scopes and
 * template arguments. `heats` is from data_heat_of_accesses().
 */
int type_layout_add(const struct selection *selection, const struct data_heat *heats,
		    const char *name, struct report *report, struct error *err);
