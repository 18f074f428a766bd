/* The report of a comparison: its total and its functions here, and the rest in files beside. */
#include <math.h>

#include "analysis/diff/diff_report.h"
#include "analysis/functions.h"

enum {
	FUNCTIONS_FOR_PEOPLE = 12,
};

static const struct column function_columns[] = {
	{ "function", NULL, 0 },
	{ "object", NULL, 0 },
	{ "verdict", "Verdict", 0 },
	COST_COLUMNS("Change"),
	{ NULL, "Ratio", COLUMN_RIGHT | COLUMN_BLANK_NULL },
	{ "ratio_low", NULL, 0 },
	{ "ratio_high", NULL, 0 },
	{ NULL, "Interval", COLUMN_DIM | COLUMN_RIGHT | COLUMN_BLANK_NULL },
	{ "runs_needed", NULL, 0 },
	{ "old_samples", NULL, 0 },
	{ "new_samples", NULL, 0 },
	{ "old_function", NULL, 0 },
	{ "paired_by", NULL, 0 },
	{ NULL, "Function", COLUMN_SHRINK },
};

static const char *const pairing_names[] = {
	[PAIRED_BY_NAME] = "name",   [PAIRED_BY_ADDRESS] = "address",
	[PAIRED_BY_CODE] = "code",   [PAIRED_BY_LIKENESS] = "likeness",
	[PAIRED_AS_REST] = "object", [PAIRED_NOT] = NULL,
};

static enum row_tone tone_of(enum verdict verdict)
{
	if (!verdict_is_change(verdict))
		return TONE_PLAIN;
	return verdict == VERDICT_SLOWER || verdict == VERDICT_NEW ? TONE_WORSE : TONE_BETTER;
}

static void add_function(const struct diff_page *page, struct table *table,
			 const struct function_pair *pair)
{
	struct cost_pair costs = diff_costs(page->diff, pair->self);
	const struct change *change = &pair->change;
	bool has_old_name = pair->functions[OLD] != NO_ID && pair->pairing != PAIRED_AS_REST;
	bool is_shown = page->options->is_for_people;

	table_add_row(
		table,
		(struct cell[]){
			text_cell(pair->name),
			text_cell(pair->object),
			text_cell(verdict_name(change->verdict)),
			COST_CELLS(page, costs),
			text_cell(is_shown && costs.of[NEW]
					  ? diff_format_ratio(page->report,
							      costs.of[NEW] / costs.of[OLD])
					  : NULL),
			NUMBER_CELL(change->low),
			NUMBER_CELL(change->high),
			text_cell(is_shown ? diff_format_interval(page->report, change) : NULL),
			change->runs_needed ? COUNT_CELL(change->runs_needed) : NULL_CELL,
			COUNT_CELL(pair->self[OLD].samples),
			COUNT_CELL(pair->self[NEW].samples),
			text_cell(has_old_name ? function_name(page->diff->sides[OLD].profile,
							       pair->functions[OLD])
					       : NULL),
			text_cell(pairing_names[pair->pairing]),
			text_cell(pair->name),
		})
		->tone = tone_of(change->verdict);
}

static struct function_pair whole_program(const struct diff *diff)
{
	return (struct function_pair){
		.name = "(whole program)",
		.functions = { NO_ID, NO_ID },
		.self = { diff->sides[OLD].selection->total, diff->sides[NEW].selection->total },
		.change = diff->total,
		.pairing = PAIRED_NOT,
	};
}

static struct table *add_function_table(const struct diff_page *page, const char *key,
					const char *title)
{
	return report_add_table(page->report, key, title, function_columns,
				ARRAY_SIZE(function_columns));
}

static void add_functions(const struct diff_page *page)
{
	const struct diff *diff = page->diff;
	struct table *table = add_function_table(page, "functions", "Functions, by their own cost");
	struct function_pair total = whole_program(diff);
	size_t limit = view_row_limit(page->options, FUNCTIONS_FOR_PEOPLE), count = 0;
	double min_percent = view_percent_limit(page->options, 0.5);

	if (page->options->is_for_people && diff->options.measure != MEASURE_SHARE)
		add_function(page, table, &total);
	array_for_each(id, diff->ranking) {
		const struct function_pair *pair = &diff->pairs[*id];

		if (count == limit ||
		    diff_percent(diff, diff_costs(diff, pair->self)) < min_percent) {
			table->rows_cut++;
			continue;
		}
		add_function(page, table, pair);
		count++;
	}
}

static void add_summary(const struct diff_page *page)
{
	const struct diff *diff = page->diff;
	const struct diff_side *new = &diff->sides[NEW];
	struct report *report = page->report;
	struct function_pair total = whole_program(diff);
	struct table *table = add_function_table(page, "total", NULL);

	report_add_field(report, "unit", text_cell(diff->unit));
	report_add_field(report, "measure", text_cell(diff_measure_name(diff->options.measure)));
	report_add_field(
		report, "event",
		text_cell(profile_string(new->profile, selection_event(new->selection)->name)));
	report_add_field(report, "old_runs", COUNT_CELL(diff->sides[OLD].run_count));
	report_add_field(report, "new_runs", COUNT_CELL(new->run_count));
	report_add_field(report, "drift", NUMBER_CELL(diff->drift));
	table->is_single = true;
	add_function(page, table, &total);
}

static void add_notes(const struct diff_page *page)
{
	const struct diff *diff = page->diff;

	array_for_each(id, diff->ranking) {
		if (diff->pairs[*id].has_taken_callees) {
			report_add_note(
				page->report,
				"Without line data, callees that one side seems to have inlined count as part of their callers, such as %s. Build with -g to keep them apart.",
				diff->pairs[*id].name);
			break;
		}
	}
	if (fabs(log(diff->drift)) > 0.05)
		report_add_note(
			page->report,
			"Most functions moved together, by %s. That may be the machine's speed or a real change, and intervals allow for both.",
			diff_format_ratio(page->report, diff->drift));
	if (page->options->is_for_people)
		report_add_note(
			page->report,
			"The true ratio lies in the interval; `same` rules out anything beyond it. Repeated runs narrow it: --diff a1.data,a2.data b1.data,b2.data");
}

int view_diff(const struct diff *diff, unsigned parts, const struct view_options *options,
	      struct report *report, struct error *err)
{
	AUTO(diff_blocks) *blocks = NULL;

	if ((parts & ~DIFF_FUNCTIONS) && diff_blocks_new(diff, options->user, &blocks, err) < 0)
		return -1;

	struct diff_page page = { diff, blocks, options, report };
	add_summary(&page);
	diff_report_headlines(&page);
	if (diff->options.has_gate)
		diff_report_gate(&page);
	if (parts & DIFF_FUNCTIONS)
		add_functions(&page);
	if (parts & DIFF_BLOCKS)
		diff_report_blocks(&page);
	if (parts & DIFF_STREAMS)
		diff_report_streams(&page);
	if (blocks)
		diff_report_unpaired(&page);
	add_notes(&page);
	return 0;
}
