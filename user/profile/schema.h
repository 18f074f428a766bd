/*
 * A description of every table and column of the profile. It drives finding equal rows, writing,
 * reading, validating and merging, none of which needs to know what a row means.
 */
#pragma once

#include <string.h>

#include "profile/profile.h"

/* A table refers only to itself and to those before it. */
enum table_id {
	TABLE_STRINGS, /* has no columns, and is not a growable array */
	TABLE_RUNS,
	TABLE_EVENTS,
	TABLE_LOSSES,
	TABLE_FACTS,
	TABLE_THREADS,
	TABLE_OBJECTS,
	TABLE_FUNCTIONS,
	TABLE_FRAMES,
	TABLE_LOCATIONS,
	TABLE_STACKS,
	TABLE_BRANCHES,
	TABLE_CODE_BYTES,
	TABLE_CODE_LOCATIONS,
	TABLE_CODE,
	TABLE_LINE_HASHES,
	TABLE_SOURCE_FILES,
	TABLE_DATA_MEMBERS,
	TABLE_DATA_TYPES,
	TABLE_ACCESSES,
	TABLE_BRANCH_RECORDS,
	TABLE_SAMPLES,
	TABLE_COUNT,
};

enum field_kind {
	FIELD_NUMBER,
	FIELD_ID,	   /* a row of the target; an earlier one, if that is its own table */
	FIELD_OPTIONAL_ID, /* the same, or NO_ID */
	FIELD_RANGE, /* the first of the target's rows that this row owns; the next field counts
			them */
};

/* What is stored for a value. These values are saved in profiles. */
enum field_coding {
	CODING_PLAIN,
	CODING_DELTA,	 /* its difference from the row before */
	CODING_DISTANCE, /* how far it is below its own row's number */
	CODING_COUNT,
};

struct field_schema {
	const char *name;
	uint8_t offset, width; /* in a row, in bytes */
	uint8_t kind;	       /* enum field_kind */
	uint8_t target;	       /* enum table_id */
	uint8_t coding;	       /* enum field_coding */
	bool is_key;	/* rows are equal if all such fields are; a key includes the first field */
	uint32_t limit; /* a number is below this, unless it is 0 */
};

/* How a table changes while a segment of a recording is open. */
enum table_life {
	LIFE_GROWING,
	LIFE_RESTATED, /* any row may change at any time */
	LIFE_REFINED,  /* grows; its rows are final only once the segment is closed */
	LIFE_STREAMED, /* grows with time, so its rows leave memory once they are written */
};

struct table_schema {
	const char *name;
	char tag[5];   /* names its sections in a file */
	uint8_t life;  /* enum table_life */
	bool is_owned; /* its rows belong to ranges */
	uint8_t row_size;
	uint16_t offset; /* of the array in struct profile */
	uint8_t field_count;
	const struct field_schema *fields;
};

enum {
	MAX_ROW_SIZE = 64
};

extern const struct table_schema schema[TABLE_COUNT];

#define schema_for_each_field(field, table)                                                        \
	for (const struct field_schema *field = schema[table].fields;                              \
	     field && field < schema[table].fields + schema[table].field_count; field++)

static inline uint64_t field_get(const struct field_schema *field, const void *row)
{
	const void *at = (const char *)row + field->offset;

	switch (field->width) {
	case 1:
		return *(const uint8_t *)at;
	case 2:
		return *(const uint16_t *)at;
	case 4:
		return *(const uint32_t *)at;
	default:
		return *(const uint64_t *)at;
	}
}

static inline void field_set(const struct field_schema *field, void *row, uint64_t value)
{
	void *at = (char *)row + field->offset;

	switch (field->width) {
	case 1:
		*(uint8_t *)at = value;
		break;
	case 2:
		*(uint16_t *)at = value;
		break;
	case 4:
		*(uint32_t *)at = value;
		break;
	default:
		*(uint64_t *)at = value;
	}
}

size_t schema_row_count(const struct profile *profile, enum table_id table);

/* These three are for any table but the strings. New rows are not initialised. */
void *schema_row(const struct profile *profile, enum table_id table, size_t id);
void schema_resize(struct profile *profile, enum table_id table, size_t row_count);

/* The id of a row with the same key, adding this one if there is none or the table has no key. */
uint32_t schema_add_row(struct profile *profile, enum table_id table, const void *row);
