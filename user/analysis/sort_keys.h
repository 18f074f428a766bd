/* The keys that samples can be grouped by. */
#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"

enum {
	KEY_MAX_MEMBERS = 5,
	CACHE_LINE_BYTES = 64,
};

/* What a key's value depends on, so it is worked out once for each of those, not each sample. */
enum key_source {
	SOURCE_THREAD,
	SOURCE_CPU,
	SOURCE_FRAME,
	SOURCE_ACCESS,
};

/* Has no padding, and its text is interned, so values are equal if their bytes are. */
struct key_value {
	struct cell label;		      /* for people */
	struct cell members[KEY_MAX_MEMBERS]; /* for programs */
	uint64_t identity;		      /* tells apart values that read the same */
};

struct sort_key {
	const char *name, *title;
	unsigned flags; /* of its column */
	enum key_source source;
	const char *members[KEY_MAX_MEMBERS];

	/* `row` is in the source's table, or none. */
	struct key_value (*value)(const struct profile *profile, uint32_t row,
				  struct report *report);
};

/* NULL if there is none. */
const struct sort_key *sort_key_named(const char *name);

/* Yields a growable array, to be freed. */
int sort_keys_parse(const char *list, const struct sort_key ***out, struct error *err);

/* Rows are below the source's size, or none. */
size_t key_source_size(const struct profile *profile, enum key_source source);
uint32_t key_source_row(const struct profile *profile, enum key_source source,
			const struct sample *sample);
