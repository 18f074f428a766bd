/* The parts of view_diff(), and the words that they share. */
#pragma once

#include "analysis/diff/diff_blocks.h"

struct diff_page {
	const struct diff *diff;
	const struct diff_blocks *blocks; /* NULL unless blocks or streams are wanted */
	const struct view_options *options;
	struct report *report;
};

void diff_report_headlines(const struct diff_page *page);
void diff_report_gate(const struct diff_page *page);
void diff_report_blocks(const struct diff_page *page);
void diff_report_unpaired(const struct diff_page *page);
void diff_report_streams(const struct diff_page *page);

/* Old and new, in the diff's unit. */
struct cost_pair {
	double of[SIDE_COUNT];
};

struct cost_pair diff_costs(const struct diff *diff, const struct weight weights[SIDE_COUNT]);
struct cost_pair diff_total_costs(const struct diff *diff);

/* The larger of its shares of the two totals. */
double diff_percent(const struct diff *diff, struct cost_pair costs);

/* The indices of the `limit` largest of each side, by size of difference: an array to be freed. */
uint32_t *diff_top_rows(const struct diff_page *page, const struct cost_pair *costs, size_t limit);

/* "340 ms", "1.2M", "12.5%". */
const char *diff_format_cost(const struct diff_page *page, double cost);
const char *diff_format_difference(const struct diff_page *page, struct cost_pair costs);

/* "+12%", "3.4x"; NULL for what has no ratio. */
const char *diff_format_ratio(struct report *report, double ratio);

/* "-3% to +12%"; NULL if it is too wide to say anything. */
const char *diff_format_interval(struct report *report, const struct change *change);

/* Those of some source lines that lie in the first one's file, in order. */
struct line_set {
	const char *file; /* NULL if there are none */
	struct cell lines;
};

struct line_set diff_line_set(const struct diff_page *page, enum side side,
			      const uint64_t *sources);

/* "app.c:3-5,9", or without the file "3-5,9"; NULL for an empty set. */
const char *diff_format_lines(struct report *report, struct line_set set, bool with_file);

/* The lines of a block pair in its function's own source. */
struct line_set diff_block_lines(const struct diff_page *page, const struct block_pair *pair,
				 enum side side);

/* The pair of functions whose code holds it. */
const struct function_pair *diff_block_function(const struct diff_page *page,
						const struct block_pair *pair);

static inline enum side latest_side(const struct block_pair *pair)
{
	return pair->blocks[NEW] ? NEW : OLD;
}

/* The difference is left out of text if its title is NULL. */
#define COST_COLUMNS(difference_title)                                                             \
	{ "old", NULL, 0 }, { "new", NULL, 0 }, { "difference", NULL, 0 }, { "ratio", NULL, 0 },   \
		{ NULL, "Old", COLUMN_RIGHT }, { NULL, "New", COLUMN_RIGHT },                      \
	{                                                                                          \
		NULL, difference_title, COLUMN_RIGHT                                               \
	}

/* One cell for each of those. */
#define COST_CELLS(page, costs)                                                                    \
	NUMBER_CELL((costs).of[OLD]), NUMBER_CELL((costs).of[NEW]),                                \
		NUMBER_CELL((costs).of[NEW] - (costs).of[OLD]),                                    \
		(costs).of[OLD] ? NUMBER_CELL((costs).of[NEW] / (costs).of[OLD]) : NULL_CELL,      \
		text_cell(diff_format_cost(page, (costs).of[OLD])),                                \
		text_cell(diff_format_cost(page, (costs).of[NEW])),                                \
		text_cell(diff_format_difference(page, costs))
