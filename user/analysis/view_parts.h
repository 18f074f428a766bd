/* What the general views have in common: amounts, limits, and blocked time kept apart. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/view.h"

#define SHARE_FLAGS (COLUMN_PERCENT | COLUMN_HEAT)
#define FUNCTION_COLUMN                                                                            \
	{                                                                                          \
		"function", "Function", COLUMN_SHRINK                                              \
	}
#define OBJECT_COLUMN                                                                              \
	{                                                                                          \
		"object", "Object", COLUMN_SHRINK | COLUMN_DIM | COLUMN_BLANK_NULL                 \
	}

/* One selection's part of a view. */
struct view_part {
	const struct selection *selection;
	const struct view_options *options;
	struct report *report;
	bool is_beside_cpu; /* blocked time, which follows the tables of the selected event */
};

typedef void view_part_fn(const struct view_part *part, const void *context);

/* Calls `add` for the selection, and again for its blocked time if there is any. */
void view_add_parts(const struct selection *selection, const struct view_options *options,
		    struct report *report, view_part_fn *add, const void *context);

/* A table whose key and title say so if it is of blocked time. The key may be NULL. */
struct table *part_add_table(const struct view_part *part, const char *key, const char *title,
			     const struct column *columns, size_t column_count);

/* A column for people: a weight's samples, or its length if it is blocked time. */
struct column part_amount_column(const struct view_part *part);
struct cell part_amount(const struct view_part *part, struct weight weight);

struct cell part_share(const struct view_part *part, struct weight weight);

/* The least period that passes the percent limit, given the one that suits a person. */
uint64_t part_min_period(const struct view_part *part, double for_people);

/* Beside CPU time, blocked time goes to the function that waited: waits end in the scheduler. */
struct call_tree *view_call_tree(const struct view_part *part);

/* Marks the functions of a name, or else those that it is short for. False if there are none. */
bool view_choose_functions(const struct profile *profile, const char *wanted, bool *is_chosen);

/* A function's name, marked if recursion was folded into its call. */
const char *view_call_label(struct report *report, const char *name, bool is_recursive);

/* "1.25 s", "340 ms". */
const char *view_format_duration(struct report *report, uint64_t duration_ns);

/* "12,345". */
const char *view_format_count(struct report *report, uint64_t count);

/* Null for NO_ID. */
static inline struct cell id_cell(uint32_t id)
{
	return id == NO_ID ? NULL_CELL : COUNT_CELL(id);
}
