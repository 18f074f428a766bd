/* The call tree from the root, and the tree of one function's callers. */
#include "analysis/view_parts.h"

#include <string.h>

#include "analysis/costs.h"
#include "analysis/words.h"

enum {
	TREE_ROWS = 120,
	CALLER_ROWS = 50,
	CALLEE_ROWS = 10,
	CALLER_FRACTION = 100,
	NAMES_SUGGESTED = 5,
	SHORT_TREE_ROWS = 40,
	CHAIN_KEPT = 4, /* rows of a long chain shown before the rest are counted */
	CHAIN_MIN_SKIPPED = 3,
};

static const double least_percent = 0.5;

/* A call of the tree that may get a row. */
struct shown_call {
	struct weight total;
	uint32_t run, call, depth;
};

static int compare_in_preorder(const void *a, const void *b)
{
	const struct shown_call *x = a, *y = b;

	return COMPARE(x->run, y->run) ?: COMPARE(x->depth, y->depth);
}

/* A parent weighs no less than its child and is shallower, so the heaviest calls form a tree. */
static int compare_by_weight(const void *a, const void *b)
{
	const struct shown_call *x = a, *y = b;

	return (weight_compare(x->total, y->total) ?: COMPARE(x->depth, y->depth))
		       ?: compare_in_preorder(x, y);
}

static void keep_heaviest(struct shown_call *calls, size_t limit)
{
	array_sort(calls, compare_by_weight);
	arrdeln(calls, limit, arrlenu(calls) - limit);
}

/* In preorder. The list is cut back whenever it has doubled, which raises the bar for the rest. */
static struct shown_call *heaviest_calls(const struct call_tree *tree, uint64_t min_period,
					 size_t limit)
{
	struct shown_call *calls = NULL;
	bool is_cut = false;

	for (uint32_t i = 1; i < arrlenu(tree->runs); i++) {
		const struct call_run *run = &tree->runs[i];

		call_run_for_each(call, run) {
			struct shown_call next = { run->total, i, call, call_run_depth(run, call) };

			if (next.total.period < min_period ||
			    (is_cut && compare_by_weight(&next, &calls[limit - 1]) > 0))
				break;
			arrput(calls, next);
			if (arrlenu(calls) / 2 == limit) {
				keep_heaviest(calls, limit);
				is_cut = true;
			}
		}
	}
	if (arrlenu(calls) > limit) {
		keep_heaviest(calls, limit);
		is_cut = true;
	}
	if (is_cut)
		array_sort(calls, compare_in_preorder);
	return calls;
}

static bool has_default_limits(const struct view_options *options)
{
	return options->is_for_people && !options->top && options->percent_limit < 0;
}

/* People are spared a row for each level of a recursion. */
static struct call_tree *tree_to_show(const struct view_part *part)
{
	AUTO(call_tree) *tree = view_call_tree(part);

	return part->options->is_for_people ? call_tree_fold(tree, FOLD_RECURSION) : TAKE(tree);
}

static bool has_later_sibling(const struct shown_call *shown, size_t row)
{
	size_t after = row + 1;

	while (after < arrlenu(shown) && shown[after].depth > shown[row].depth)
		after++;
	return after < arrlenu(shown) && shown[after].depth == shown[row].depth;
}

/* How many rows from `first` on do nothing but hand nearly all their weight to the next. */
static size_t chain_length(const struct shown_call *shown, size_t first)
{
	size_t last = first;

	for (; last + 1 < arrlenu(shown); last++) {
		const struct shown_call *call = &shown[last], *next = call + 1;

		if (next->depth <= call->depth ||
		    next->total.period < call->total.period - call->total.period / 10 ||
		    has_later_sibling(shown, last + 1))
			break;
	}
	return last - first;
}

enum {
	NAME_CELL = 2,
	SELF_COLUMNS = 2, /* the last two, left off a tree of callers, where no node has any self */
};

static const struct column tree_columns[] = {
	{ NULL, "Total", SHARE_FLAGS },
	{ NULL, "Self", COLUMN_PERCENT | COLUMN_BLANK_NULL },
	[NAME_CELL] = { NULL, "Function", COLUMN_SHRINK | COLUMN_INDENT },
	{ "function", NULL, 0 },
	OBJECT_COLUMN,
	{ "inlined", NULL, 0 },
	{ "total", NULL, 0 },
	{ "total_percent", NULL, 0 },
	{ "self", NULL, 0 },
	{ "self_percent", NULL, 0 },
};

static void add_call(const struct view_part *part, const struct call_tree *tree,
		     const struct shown_call *shown, struct table *table)
{
	uint32_t function = call_tree_function(tree, shown->call);
	const char *name = function_name(tree->profile, function);
	struct weight self = shown->call == tree->runs[shown->run].last
				     ? call_tree_self(tree, shown->run)
				     : (struct weight){ 0 };
	bool has_self = table->column_count == ARRAY_SIZE(tree_columns) && self.samples;
	const struct cell cells[] = {
		part_share(part, shown->total),
		has_self ? part_share(part, self) : NULL_CELL,
		text_cell(view_call_label(
			part->report, name,
			path_trie_has_mark(&tree->calls, shown->call, PATH_RECURSIVE))),
		text_cell(name),
		text_cell(function_object_name(tree->profile, function)),
		FLAG_CELL(path_trie_has_mark(&tree->calls, shown->call, PATH_INLINED)),
		COUNT_CELL(shown->total.samples),
		part_share(part, shown->total),
		COUNT_CELL(self.samples),
		part_share(part, self),
	};

	table_add_row(table, cells)->depth = shown->depth - 1;
}

static void add_skipped(const struct view_part *part, const struct shown_call *first, size_t count,
			struct table *table)
{
	const struct cell cells[ARRAY_SIZE(tree_columns)] = {
		part_share(part, first->total),
		[NAME_CELL] = text_cell(report_format(part->report, "(%zu more calls)", count)),
	};

	*table_add_row(table, cells) = (struct row){ first->depth - 1, TONE_DIM };
}

static void add_tree(const struct view_part *part, const struct call_tree *tree, bool is_top_down)
{
	struct table *table =
		part_add_table(part, "rows", is_top_down ? "Call tree" : "Callers", tree_columns,
			       ARRAY_SIZE(tree_columns) - (is_top_down ? 0 : SELF_COLUMNS));
	AUTO_ARRAY struct shown_call *shown = heaviest_calls(
		tree, part_min_period(part, is_top_down ? least_percent : 0),
		view_row_limit(part->options, is_top_down ? TREE_ROWS : CALLER_ROWS));
	bool skips_chains = has_default_limits(part->options) && arrlenu(shown) > SHORT_TREE_ROWS;

	for (size_t i = 0; i < arrlenu(shown);) {
		size_t length = skips_chains ? chain_length(shown, i) : 0;
		size_t skipped = length >= CHAIN_KEPT + CHAIN_MIN_SKIPPED ? length - CHAIN_KEPT : 0;

		for (size_t end = i + (skipped ? CHAIN_KEPT : 1); i < end; i++)
			add_call(part, tree, &shown[i], table);
		if (skipped)
			add_skipped(part, &shown[i], skipped, table);
		i += skipped;
	}
	table->rows_cut = tree->call_count - arrlenu(shown) + tree->calls_left_out;
	table->is_cut_further = tree->calls_left_out;
}

static void add_top_down(const struct view_part *part, const void *context UNUSED)
{
	AUTO(call_tree) *tree = tree_to_show(part);

	add_tree(part, tree, true);
}

int view_tree(const struct selection *selection, const struct view_options *options,
	      struct report *report, struct error *err UNUSED)
{
	view_add_parts(selection, options, report, add_top_down, NULL);
	return 0;
}

static void add_callees(const struct view_part *part, uint32_t function)
{
	static const struct column columns[] = {
		{ NULL, "Total", SHARE_FLAGS },
		FUNCTION_COLUMN,
		OBJECT_COLUMN,
		{ "total", NULL, 0 },
		{ "total_percent", NULL, 0 },
	};

	struct table *table =
		part_add_table(part, "callees", "What it calls", columns, ARRAY_SIZE(columns));
	AUTO(call_tree) *tree = view_call_tree(part);
	AUTO_ARRAY struct call_cost *costs = costs_of_callees(tree, function);
	size_t limit = view_row_limit(part->options, CALLEE_ROWS);
	uint64_t min_period = part_min_period(part, 0);

	array_for_each(cost, costs) {
		if (arrlenu(table->rows) == limit || cost->weight.period < min_period)
			break;
		table_add_row(
			table,
			(struct cell[]){
				part_share(part, cost->weight),
				text_cell(function_name(tree->profile, cost->function)),
				text_cell(function_object_name(tree->profile, cost->function)),
				COUNT_CELL(cost->weight.samples),
				part_share(part, cost->weight),
			});
	}
	table->rows_cut = arrlenu(costs) - arrlenu(table->rows);
}

static void add_callers(const struct view_part *part, const void *is_chosen)
{
	AUTO(call_tree) *tree = tree_to_show(part);
	AUTO(call_tree) *function = call_tree_callers(tree, is_chosen, UINT64_MAX);
	uint64_t min_period = part_min_period(part, 0);

	/* By default, what is too small to show depends on how much the function itself has. */
	if (has_default_limits(part->options))
		min_period = function->runs[0].total.period / CALLER_FRACTION;

	AUTO(call_tree) *callers = call_tree_callers(tree, is_chosen, min_period);

	add_tree(part, callers, false);
	if (callers->call_count)
		add_callees(part, call_tree_function(callers, callers->runs[1].first));
}

/* Whether `wanted` is the name less some of its leading scopes, template arguments or suffixes. */
static bool is_short_name(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);

	for (const char *at = name; *at; at++) {
		bool starts_scope = at == name || at[-1] == ':' || at[-1] == '.' || at[-1] == '/';

		if (starts_scope && strncmp(at, wanted, length) == 0 && strchr("<.@", at[length]))
			return true;
	}
	return false;
}

static bool is_same_name(const char *name, const char *wanted)
{
	return strcmp(name, wanted) == 0;
}

static bool choose(const struct profile *profile, const char *wanted,
		   bool (*matches)(const char *name, const char *wanted), bool *is_chosen)
{
	bool is_found = false;

	for (size_t i = 0; i < arrlenu(profile->functions); i++) {
		is_chosen[i] = matches(function_name(profile, i), wanted);
		is_found |= is_chosen[i];
	}
	return is_found;
}

bool view_choose_functions(const struct profile *profile, const char *wanted, bool *is_chosen)
{
	return choose(profile, wanted, is_same_name, is_chosen) ||
	       choose(profile, wanted, is_short_name, is_chosen);
}

static int refuse_function(const struct selection *selection, const char *wanted, struct error *err)
{
	AUTO(call_tree) *tree = call_tree_new(selection, NULL);
	AUTO_ARRAY struct function_cost *costs = costs_by_function(tree);
	AUTO_ARRAY const char **names = NULL;

	array_for_each(cost, costs) {
		const char *name = function_name(selection->profile, cost->function);

		if (arrlenu(names) < NAMES_SUGGESTED && strcasestr(name, wanted))
			arrput(names, name);
	}
	AUTO_FREE char *list = words_join(names, arrlenu(names), ", ");
	return error_set(err, "the profile has no function '%s'%s%s", wanted,
			 names ? "; it has " : "", list);
}

int view_callers(const struct selection *selection, const struct view_options *options,
		 struct report *report, struct error *err)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE bool *is_chosen = xcalloc(arrlenu(profile->functions), sizeof(*is_chosen));
	const char *wanted = options->subject;

	if (!wanted || !*wanted)
		return error_set(err, "--callers needs a function's name");
	if (!view_choose_functions(profile, wanted, is_chosen))
		return refuse_function(selection, wanted, err);
	view_add_parts(selection, options, report, add_callers, is_chosen);
	return 0;
}
