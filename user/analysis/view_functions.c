#include "analysis/view_parts.h"

#include <string.h>

#include "analysis/costs.h"
#include "analysis/thread_time.h"

enum {
	FUNCTION_ROWS = 20,
	BLOCKED_ROWS = 10,
	PATH_ROWS = 5,
	MAX_START_UP_DEPTH = 4,
};

static void add_functions(const struct view_part *part, const struct call_tree *tree)
{
	const struct column columns[] = {
		{ NULL, "Self", SHARE_FLAGS },
		{ NULL, "Total", COLUMN_PERCENT },
		part_amount_column(part),
		FUNCTION_COLUMN,
		OBJECT_COLUMN,
		{ "self", NULL, 0 },
		{ "total", NULL, 0 },
		{ "self_percent", NULL, 0 },
		{ "total_percent", NULL, 0 },
		{ "self_period", NULL, 0 },
		{ "total_period", NULL, 0 },
	};
	struct table *table =
		part_add_table(part, "rows", "Functions", columns, ARRAY_SIZE(columns));
	AUTO_ARRAY struct function_cost *costs = costs_by_function(tree);
	size_t limit =
		view_row_limit(part->options, part->is_beside_cpu ? BLOCKED_ROWS : FUNCTION_ROWS);
	uint64_t min_period = part_min_period(part, 0);

	array_for_each(cost, costs) {
		if (arrlenu(table->rows) == limit || cost->self.period < min_period)
			break;
		table_add_row(
			table,
			(struct cell[]){
				part_share(part, cost->self),
				part_share(part, cost->total),
				part_amount(part, cost->self),
				text_cell(function_name(tree->profile, cost->function)),
				text_cell(function_object_name(tree->profile, cost->function)),
				COUNT_CELL(cost->self.samples),
				COUNT_CELL(cost->total.samples),
				part_share(part, cost->self),
				part_share(part, cost->total),
				COUNT_CELL(cost->self.period),
				COUNT_CELL(cost->total.period),
			});
	}
	table->rows_cut = arrlenu(costs) - arrlenu(table->rows);
}

/* How many outer frames only start a program or a thread, and so are the same on every path. */
static size_t start_up_depth(const char *const *names, size_t depth)
{
	static const char *const starters[] = { "__libc_start_main", "__libc_start_call_main",
						"start_thread" };
	size_t skipped = 0;

	for (size_t i = 0; i + 1 < depth && i < MAX_START_UP_DEPTH; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(starters); j++)
			skipped = strcmp(names[i], starters[j]) == 0 ? i + 1 : skipped;
	}
	return skipped;
}

static struct cell path_cell(struct report *report, const struct call_tree *tree, uint32_t leaf)
{
	uint32_t call = tree->runs[leaf].last;
	size_t depth = call_run_depth(&tree->runs[leaf], call);
	AUTO_FREE const char **names = xcalloc(depth, sizeof(*names));

	for (size_t level = depth; level--; call = path_trie_parent(&tree->calls, call))
		names[level] = view_call_label(
			report, function_name(tree->profile, call_tree_function(tree, call)),
			path_trie_has_mark(&tree->calls, call, PATH_RECURSIVE));

	size_t skipped = start_up_depth(names, depth);
	return report_path(report, names + skipped, depth - skipped);
}

/* Only for people: programs have the folded format. */
static void add_paths(const struct view_part *part, const struct call_tree *whole)
{
	static const struct column columns[] = {
		{ NULL, "Share", SHARE_FLAGS },
		{ NULL, "Function, then its callers", COLUMN_SHRINK },
	};

	if (!part->options->is_for_people || whole->max_depth < 2)
		return;

	AUTO(call_tree) *tree = call_tree_fold(whole, FOLD_RECURSION);
	size_t count;
	AUTO_ARRAY struct path_cost *paths =
		costs_of_heaviest_paths(tree, view_row_limit(part->options, PATH_ROWS), &count);
	struct table *table =
		part_add_table(part, NULL, "Hottest call paths", columns, ARRAY_SIZE(columns));
	uint64_t min_period = part_min_period(part, 0);

	array_for_each(path, paths) {
		if (path->weight.period < min_period)
			break;
		table_add_row(table, (struct cell[]){ part_share(part, path->weight),
						      path_cell(part->report, tree, path->leaf) });
	}
	table->rows_cut = count - arrlenu(table->rows);
}

static void add_part(const struct view_part *part, const void *context UNUSED)
{
	AUTO(call_tree) *tree = view_call_tree(part);

	add_functions(part, tree);
	add_paths(part, tree);
}

static void add_thread(const struct selection *selection, const struct thread_time *time,
		       struct report *report, struct table *table)
{
	const struct thread *thread = &selection->profile->threads[time->thread];
	uint64_t cpu_ns;
	bool is_timed = thread_time_on_cpu(selection, time->on_cpu, &cpu_ns);

	table_add_row(table,
		      (struct cell[]){
			      is_timed ? NUMBER_CELL(thread_time_blocked_percent(cpu_ns,
										 time->blocked_ns))
				       : NULL_CELL,
			      text_cell(view_format_duration(report, time->blocked_ns)),
			      text_cell(is_timed ? view_format_duration(report, cpu_ns) : NULL),
			      id_cell(thread->tid),
			      text_cell(profile_string(selection->profile, thread->comm)),
			      id_cell(thread->pid),
			      COUNT_CELL(time->blocked_ns),
			      is_timed ? COUNT_CELL(cpu_ns) : NULL_CELL,
		      });
}

static void add_threads(const struct selection *selection, const struct view_options *options,
			struct report *report)
{
	static const struct column columns[] = {
		{ "off_cpu_percent", "Blocked", COLUMN_PERCENT },
		{ NULL, "Time", COLUMN_RIGHT },
		{ NULL, "On CPU", COLUMN_RIGHT },
		{ "tid", "TID", 0 },
		{ "comm", "Thread", COLUMN_SHRINK },
		{ "pid", NULL, 0 },
		{ "off_cpu_ns", NULL, 0 },
		{ "cpu_ns", NULL, 0 },
	};
	struct table *table =
		report_add_table(report, "threads", "Threads", columns, ARRAY_SIZE(columns));
	AUTO_ARRAY struct thread_time *times = thread_times(selection);
	size_t count = MIN(arrlenu(times), view_row_limit(options, BLOCKED_ROWS));

	for (size_t i = 0; i < count; i++)
		add_thread(selection, &times[i], report, table);
	table->rows_cut = arrlenu(times) - count;
}

int view_functions(const struct selection *selection, const struct view_options *options,
		   struct report *report, struct error *err UNUSED)
{
	view_add_parts(selection, options, report, add_part, NULL);
	if (selection->off_cpu)
		add_threads(selection, options, report);
	return 0;
}
