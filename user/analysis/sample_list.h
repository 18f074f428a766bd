/*
 * Samples in time order. There can be millions, each with a stack, so their rows are made one at a
 * time as an output asks for them. A list borrows its profile.
 */
#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"

enum {
	SAMPLE_COLUMN_COUNT = 15
};

extern const struct column sample_columns[SAMPLE_COLUMN_COUNT];

struct sample_list {
	const struct profile *profile;
	uint32_t *samples; /* growable array of indices in the profile's samples */
	size_t cut;	   /* how many more the limit left out */
	const char **path; /* of the latest row */
};

/* Of every event, unless the selection's filter names one. */
struct sample_list *sample_list_new(const struct selection *selection, size_t limit);
void sample_list_free(struct sample_list *list);

/* The cells are valid until the next call. */
void sample_list_row(struct sample_list *list, size_t row, struct cell cells[SAMPLE_COLUMN_COUNT]);
