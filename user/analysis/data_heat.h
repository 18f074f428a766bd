/* How much some data was touched, and how: the columns that all tables of --types share. */
#pragma once

#include "analysis/view_parts.h"

/* The samples of one or more accesses. */
struct data_heat {
	struct weight weight;
	uint64_t stores;		 /* samples; the others are loads */
	uint64_t latency, timed_samples; /* the sum in cycles, over those that have one */
	uint64_t by_region[REGION_COUNT];
};

void data_heat_merge(struct data_heat *heat, const struct data_heat *more);

enum {
	HEAT_CELL_COUNT = 6
};

/* Share, samples, loads, stores, latency and region. People see latency only if it was sampled. */
void data_heat_columns(const struct selection *selection, struct column out[HEAT_CELL_COUNT]);
void data_heat_cells(const struct selection *selection, const struct data_heat *heat,
		     struct report *report, struct cell out[HEAT_CELL_COUNT]);

/* An entry for each of the profile's accesses, to be freed. */
struct data_heat *data_heat_of_accesses(const struct selection *selection);
