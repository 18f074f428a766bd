/*
 * Maps address ranges to 32-bit values. Where ranges overlap, the one that was added last wins.
 * One that is all zeros is empty and ready for use.
 */
#pragma once

#include "base/idmap.h"

struct range_map {
	struct range_map_entry *added; /* growable array: since the last look-up */
	struct range_map_entry *flat;  /* growable array: sorted, and without overlaps */
};

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value);
void range_map_clear(struct range_map *map);

/* NO_ID if no range holds `addr`. The first look-up after an addition sorts the whole map. */
uint32_t range_map_find(struct range_map *map, uint64_t addr);
