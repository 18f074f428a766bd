/* What the views of branches, blocks and code have in common. */
#pragma once

#include <math.h>

#include "analysis/code/loops.h"
#include "analysis/functions.h"
#include "analysis/view.h"

/* Names the source of the records. */
void report_branch_source(struct report *report, const struct flow *flow);

/* Says how to get records, if there are none. */
void report_how_to_record(struct report *report, const struct flow *flow);

/* Fails for a profile that has no addresses. */
int require_addresses(const struct profile *profile, struct error *err);

/* "main+0x1c"; for a function without a name, "libc.so.6+0x2a1c0". */
const char *address_label(struct report *report, const struct profile *profile, uint32_t location);

/* A location in two parts: "main" and "main.c:12", or "libc.so.6" and "+0x2a1c0". */
const char *owner_label(const struct profile *profile, uint32_t location);
const char *spot_label(struct report *report, const struct profile *profile, uint32_t location);

/* "main main.c:12", or as address_label() where there is no line. */
const char *place_label(struct report *report, const struct profile *profile, uint32_t location);

/* The same, as briefly as is clear beside the label of a known location. */
const char *label_near(struct report *report, const struct profile *profile, uint32_t location,
		       uint32_t known);

static inline const char *target_label(struct report *report, const struct profile *profile,
				       const struct branch *branch)
{
	return label_near(report, profile, branch->to, branch->from);
}

/* "main.c:12", "main.c:12-15", or NULL if `first` is 0. */
const char *lines_label(struct report *report, const char *path, uint32_t first, uint32_t last);

/* The same for a frame's one line. */
const char *frame_label(struct report *report, const struct profile *profile, uint32_t frame);

/* "main.c:12-15", and after it the hottest line if that was inlined from elsewhere; or NULL. */
const char *block_source_label(struct report *report, const struct profile *profile,
			       const struct block *block);

/* Its function's name, or its object's where nothing is known of the function. */
const char *block_function_label(const struct profile *profile, const struct block *block);

/* Adds the hottest blocks under the given key. */
void report_blocks(struct report *report, const char *key, const struct blocks *blocks,
		   const struct loops *loops, size_t limit, double percent_limit);

static inline struct cell percent_cell(double part, double whole)
{
	return whole > 0 ? NUMBER_CELL(100 * part / whole) : NULL_CELL;
}

static inline struct cell number_or_null(double number)
{
	return isnan(number) ? NULL_CELL : NUMBER_CELL(number);
}

static inline struct cell line_cell(uint32_t line)
{
	return line ? COUNT_CELL(line) : NULL_CELL;
}

/* The name of the symbol around a location. */
static inline const char *symbol_name_at(const struct profile *profile, uint32_t location)
{
	return function_name(profile, profile_outer_frame(profile, location)->function);
}

static inline const char *object_name(const struct profile *profile, uint32_t object)
{
	return profile_string(profile, profile->objects[object].name);
}
