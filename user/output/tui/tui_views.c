#include "output/tui/tui_views.h"

#include "analysis/costs.h"
#include "analysis/sample_list.h"
#include "output/tui/tui_keys.h"
#include "output/tui/tui_output.h"

const char *const tui_tab_names[TAB_COUNT] = {
	"Functions", "Tree",	"Flame", "Code",   "Branches",
	"Types",     "Threads", "Info",	 "Output", "Diff",
};

static int compare_totals(const void *a, const void *b, void *column)
{
	const struct cell *x = a, *y = b;

	return COMPARE(y[*(size_t *)column].count, x[*(size_t *)column].count);
}

/* The rows of functions have no depth or tone, so only their cells need to move. */
static int sort_by_total(UNUSED struct tui_state *state, const struct view_part *part,
			 UNUSED struct error *err)
{
	array_for_each(each, part->report->tables) {
		struct table *table = *each;

		for (size_t i = 0; table->rows && i < table->column_count; i++) {
			if (strcmp(table->columns[i].key ?: "", "total_period") == 0)
				qsort_r(table->cells, arrlenu(table->rows),
					table->column_count * sizeof(struct cell), compare_totals,
					&i);
		}
	}
	return 0;
}

/* The tables of call paths are those that programs do not get. */
static int keep_paths(UNUSED struct tui_state *state, const struct view_part *part,
		      UNUSED struct error *err)
{
	array_for_each(table, part->report->tables) {
		if ((*table)->key)
			(*table)->title = NULL;
	}
	return 0;
}

static int add_outline(struct tui_state *state, const struct view_part *part,
		       UNUSED struct error *err)
{
	keyed_tree_add_outline(state->tree, &state_page(state)->choices, part);
	return 0;
}

static void add_calls(const struct view_part *part, const char *title, struct call_cost *costs)
{
	const struct profile *profile = part->selection->profile;
	const struct column columns[] = {
		{ NULL, "Total", SHARE_FLAGS },
		part_amount_column(part),
		FUNCTION_COLUMN,
		OBJECT_COLUMN,
	};
	struct table *table = part_add_table(part, NULL, title, columns, ARRAY_SIZE(columns));

	array_for_each(cost, costs)
		table_add_row(table,
			      (struct cell[]){
				      part_share(part, cost->weight),
				      part_amount(part, cost->weight),
				      text_cell(function_name(profile, cost->function)),
				      text_cell(function_object_name(profile, cost->function)),
			      });
	arrfree(costs);
}

static void add_function(const struct view_part *part, const struct function_cost *cost)
{
	const struct profile *profile = part->selection->profile;
	static const struct column columns[] = {
		{ NULL, "Total", SHARE_FLAGS },
		{ NULL, "Self", COLUMN_PERCENT | COLUMN_RIGHT },
		FUNCTION_COLUMN,
		OBJECT_COLUMN,
	};
	const struct cell cells[] = {
		part_share(part, cost->total),
		part_share(part, cost->self),
		text_cell(function_name(profile, cost->function)),
		text_cell(function_object_name(profile, cost->function)),
	};

	table_add_row(report_add_table(part->report, NULL, "", columns, ARRAY_SIZE(columns)), cells)
		->tone = TONE_STRONG;
}

static int add_neighbours(struct tui_state *state, const struct view_part *part, struct error *err)
{
	AUTO(call_tree) *tree = view_call_tree(part);
	AUTO_ARRAY struct function_cost *costs = costs_by_function(tree);
	AUTO_FREE bool *is_chosen = page_functions(state_page(state), tree->profile);

	array_for_each(cost, costs) {
		if (!is_chosen[cost->function])
			continue;
		add_function(part, cost);
		add_calls(part, "Called by", costs_of_callers(tree, cost->function));
		add_calls(part, "Calls", costs_of_callees(tree, cost->function));
	}
	if (!part->report->tables)
		return error_set(err, "No sample here has %s on its stack.",
				 part->options->subject);
	return 0;
}

/* Gives titles to those columns of a list of samples that suit a line. */
static int tabulate_samples(UNUSED struct tui_state *state, const struct view_part *part,
			    UNUSED struct error *err)
{
	static const struct column shown[] = {
		{ "time_ns", "Time (ns)", 0 },
		{ "comm", "Command", COLUMN_SHRINK },
		{ "tid", "TID", 0 },
		{ "cpu", "CPU", 0 },
		{ "event", "Event", COLUMN_DIM },
		FUNCTION_COLUMN,
		OBJECT_COLUMN,
	};
	struct sample_list *list = part->report->samples;
	struct table *table = report_add_table(part->report, NULL, "", shown, ARRAY_SIZE(shown));

	for (size_t row = 0; row < arrlenu(list->samples); row++) {
		struct cell all[SAMPLE_COLUMN_COUNT], cells[ARRAY_SIZE(shown)] = { 0 };

		sample_list_row(list, row, all);
		for (size_t from = 0, to = 0; from < ARRAY_SIZE(all) && to < ARRAY_SIZE(shown);
		     from++) {
			if (strcmp(sample_columns[from].key, shown[to].key) == 0)
				cells[to++] = all[from];
		}
		table_add_row(table, cells);
	}
	table->rows_cut = list->cut;
	return 0;
}

static int add_diff(struct tui_state *state, const struct view_part *part, struct error *err)
{
	const struct profile *profiles[] = { state->source.old_profile, state->source.profile };

	for (int side = OLD; side < SIDE_COUNT; side++) {
		if (selection_new(profiles[side], &part->selection->filter, &state->sides[side],
				  err) < 0)
			return -1;
	}
	if (diff_new(state->sides[OLD], state->sides[NEW], state->source.diff_options, &state->diff,
		     err) < 0)
		return -1;
	return view_diff(state->diff, state_page(state)->view->diff_parts, part->options,
			 part->report, err);
}

const struct tui_view tui_views[] = {
	{ "self", TAB_FUNCTIONS, SHOWS_ALL_ROWS | SHOWS_SUMMARY, .add_tables = view_functions },
	{ "total", TAB_FUNCTIONS, SHOWS_ALL_ROWS | SHOWS_SUMMARY, view_functions,
	  .fill = sort_by_total },
	{ "paths", TAB_FUNCTIONS, 0, view_functions, .fill = keep_paths },
	{ "groups", TAB_FUNCTIONS, SHOWS_ALL_ROWS, view_sorted, .sort_keys = "object" },
	{ "lines", TAB_FUNCTIONS, SHOWS_ALL_ROWS, view_sorted, .sort_keys = "line,function" },
	{ "top-down", TAB_TREE, SHOWS_OUTLINE, .fill = add_outline },
	{ "bottom-up", TAB_TREE, SHOWS_OUTLINE | SHOWS_BOTTOM_UP, .fill = add_outline },
	{ "top-down", TAB_FLAME, .traits = SHOWS_FLAME },
	{ "bottom-up", TAB_FLAME, .traits = SHOWS_FLAME | SHOWS_BOTTOM_UP },
	{ "code", TAB_CODE, NEEDS_CODE, .add_tables = view_annotate },
	{ "branches", TAB_BRANCHES, NEEDS_CODE, .add_tables = view_branch },
	{ "blocks", TAB_BRANCHES, NEEDS_CODE, .add_tables = view_blocks },
	{ "history", TAB_BRANCHES, NEEDS_CODE, .add_tables = view_branch_history },
	{ "types", TAB_TYPES, NEEDS_TYPES, .add_tables = view_types },
	{ "threads", TAB_THREADS, SHOWS_ALL_ROWS, view_sorted, .sort_keys = "pid,tid,comm" },
	{ "commands", TAB_THREADS, SHOWS_ALL_ROWS, view_sorted, .sort_keys = "comm" },
	{ "recording", TAB_INFO, SHOWS_SUMMARY, .add_tables = view_info },
	{ "samples", TAB_INFO, 0, view_samples, .fill = tabulate_samples },
	{ "output", TAB_OUTPUT, .fill = tui_add_output },
	{ "functions", TAB_DIFF, .fill = add_diff, .diff_parts = DIFF_FUNCTIONS },
	{ "blocks", TAB_DIFF, .fill = add_diff, .diff_parts = DIFF_BLOCKS },
	{ "streams", TAB_DIFF, .fill = add_diff, .diff_parts = DIFF_STREAMS },
	{ "calls", TAB_CALLS, .fill = add_neighbours },
	{ "caller tree", TAB_CALLS, SHOWS_OUTLINE | SHOWS_BOTTOM_UP, .fill = add_outline },
	{ "help", TAB_HELP, .fill = tui_add_help },
	{ .tab = TAB_COUNT },
};

const struct tui_view *tui_view_of_tab(enum tui_tab tab)
{
	const struct tui_view *view = tui_views;

	while (view->tab != tab)
		view++;
	return view;
}

const struct tui_view *tui_view_after(const struct tui_view *view)
{
	return view[1].tab == view->tab ? view + 1 : tui_view_of_tab(view->tab);
}

const struct tui_view *tui_view_like(view_fn *add_tables)
{
	if (add_tables == view_tree || add_tables == view_callers)
		return tui_view_of_tab(add_tables == view_tree ? TAB_TREE : TAB_CALLS);
	for (const struct tui_view *view = tui_views; view->name; view++) {
		if (view->add_tables == add_tables)
			return view;
	}
	return tui_views;
}
