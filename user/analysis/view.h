/* The views of one profile. Each adds its tables to a report, after view_summary(). */
#pragma once

#include "analysis/report.h"
#include "analysis/selection.h"
#include "base/identity.h"

struct view_options {
	const char *subject;   /* the function or type that the view was given, or NULL */
	const char *sort_keys; /* comma-separated, or NULL */
	bool hierarchy;
	size_t top;		     /* rows in a table; 0 for the default */
	double percent_limit;	     /* negative for the default */
	bool is_for_people;	     /* the defaults cut tables short, as only text does */
	bool with_source;	     /* source text may be read and shown */
	const struct identity *user; /* whose rights open source files; NULL: ours */
};

typedef int view_fn(const struct selection *selection, const struct view_options *options,
		    struct report *report, struct error *err);

/* The headlines, fields and notes that all views share. */
void view_summary(const struct selection *selection, struct report *report);

view_fn view_functions, view_tree, view_callers, view_sorted, view_samples, view_info;
view_fn view_annotate, view_branch, view_blocks, view_branch_history;
view_fn view_types;

/* Whether view_sorted() knows all of these keys, and what any of them needs to be read. */
int view_check_sort_keys(const char *keys, struct error *err);
bool view_sort_keys_need_types(const char *keys);
bool view_sort_keys_need_names(const char *keys);
bool view_sort_keys_need_lines(const char *keys);

/* How many rows a table may have, given how many suit a person by default. */
static inline size_t view_row_limit(const struct view_options *options, size_t for_people)
{
	return options->top ?: options->is_for_people ? for_people : SIZE_MAX;
}

/* The least share that a row needs, given the one that suits a person by default. */
static inline double view_percent_limit(const struct view_options *options, double for_people)
{
	if (options->percent_limit >= 0)
		return options->percent_limit;
	return options->is_for_people && !options->top ? for_people : 0;
}
