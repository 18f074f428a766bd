/* The contents of one section of a saved profile: some rows of a table, stored field by field. */
#pragma once

#include "base/reader.h"
#include "profile/schema.h"

/* Growable arrays. Like bytes compress best together, so `breaks` says where their kind changes. */
struct encoded {
	uint8_t *bytes;
	size_t *breaks;
};

struct row_span {
	enum table_id table;
	size_t first, count;
};

/* Appends to `out`. For each table, `dropped` says how many rows came before those in memory. */
void columns_encode(const struct profile *profile, const struct row_span *span,
		    const size_t dropped[TABLE_COUNT], struct encoded *out);

/* Fills rows that exist, or adds strings. False if the input is not exactly such rows. */
bool columns_decode(struct reader *in, const struct row_span *span, struct profile *profile);
