/*
 * Each sample is a path: its function, the branches that lead away from it in time, with repeats
 * folded, and then its callers. The tree of these paths is never built. Paths are sorted into
 * groups one step at a time, and a group that is too light for a row is dropped with all below it,
 * so statistics exist only for the row that is being written, and only if that is a branch.
 */
#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/code/branch_report.h"

enum {
	MAX_CYCLE_RECORDS = 16,
	FUNCTIONS_FOR_PEOPLE = 3,
};

#define PERCENT_FOR_PEOPLE 0.2
#define PERCENT_OF_FUNCTION_FOR_PEOPLE 15.0
#define KEY_IS_BRANCH (UINT64_C(1) << 32)
#define KEY_END UINT64_MAX

/* One branch of a path. It stands for the records at `offset`, `offset + stride` and so on. */
struct history_step {
	uint16_t offset, stride, repeats;
};

struct history_path {
	uint64_t key;	 /* of the step at which it is being sorted */
	uint32_t sample; /* samples */
	uint32_t first_step, step_count;
	uint32_t call; /* of the call tree: the function most lately listed */
};

/* Paths that are the same up to and including step number `level`; 0 is the sampled function. */
struct history_group {
	uint64_t key;
	struct weight weight;
	uint32_t first, end; /* paths */
	uint32_t level;
};

struct history {
	const struct profile *profile;
	const struct flow *flow;
	const struct call_tree *calls;
	struct report *report;
	struct table *table;
	struct history_step *steps;    /* growable array */
	struct history_path *paths;    /* growable array */
	struct history_group *pending; /* growable array, used as a stack */
	uint64_t total_period;
	double least_period;
};

/* Counts away from the sample: back in time for hardware, and forward for emulation. */
static const struct branch_record *record_at(const struct profile *profile,
					     const struct sample *sample, uint32_t offset)
{
	bool is_forward = sample->trace_end != TRACE_NONE;

	return &profile->branch_records[sample->first_record +
					(is_forward ? offset : sample->record_count - 1 - offset)];
}

/* How many records from `offset` on keep to a cycle of `stride` branches. */
static uint32_t cycle_extent(const struct profile *profile, const struct sample *sample,
			     uint32_t offset, uint32_t stride)
{
	uint32_t end = offset + stride;

	while (end < sample->record_count &&
	       record_at(profile, sample, end)->branch ==
		       record_at(profile, sample, end - stride)->branch)
		end++;
	return end - offset;
}

/* The length of the shortest cycle that comes at least twice from `offset` on; 0 if none does. */
static uint32_t cycle_stride(const struct profile *profile, const struct sample *sample,
			     uint32_t offset, uint32_t longest)
{
	for (uint32_t stride = 1; stride <= MIN(longest, (sample->record_count - offset) / 2);
	     stride++)
		if (cycle_extent(profile, sample, offset, stride) >= 2 * stride)
			return stride;
	return 0;
}

/* The same, unless that cycle holds a shorter one, which is to be folded in its place. */
static uint32_t innermost_stride(const struct profile *profile, const struct sample *sample,
				 uint32_t offset)
{
	uint32_t stride = cycle_stride(profile, sample, offset, MAX_CYCLE_RECORDS);

	for (uint32_t i = 1; i < stride; i++)
		if (cycle_stride(profile, sample, offset + i, stride - 1))
			return 0;
	return stride;
}

static void fold_repeats(struct history *history, const struct sample *sample)
{
	for (uint32_t offset = 0, extent; offset < sample->record_count; offset += extent) {
		uint32_t stride = innermost_stride(history->profile, sample, offset);

		extent = stride ? cycle_extent(history->profile, sample, offset, stride) : 1;
		stride = stride ?: 1;
		/* A part of a round belongs to the cycle only where the trace's end cut it. */
		if (offset + extent < sample->record_count)
			extent -= extent % stride;
		for (uint32_t i = 0; i < stride; i++)
			arrput(history->steps,
			       ((struct history_step){ offset + i, stride,
						       (extent - i + stride - 1) / stride }));
	}
}

static void list_paths(struct history *history, const uint32_t *leaves)
{
	const struct selection *selection = history->flow->selection;

	for (size_t i = 0; i < arrlenu(selection->samples); i++) {
		const struct sample *sample = &history->profile->samples[selection->samples[i]];
		struct history_path path = { .sample = selection->samples[i],
					     .first_step = arrlenu(history->steps),
					     .call = history->calls->runs[leaves[i]].last };

		if (history->flow->record_count && !sample->record_count)
			continue;
		fold_repeats(history, sample);
		path.step_count = arrlenu(history->steps) - path.first_step;
		arrput(history->paths, path);
		history->total_period += sample->period;
	}
}

static uint64_t next_key(const struct history *history, struct history_path *path, uint32_t level)
{
	const struct sample *sample = &history->profile->samples[path->sample];

	if (level && level <= path->step_count) {
		const struct history_step *step = &history->steps[path->first_step + level - 1];

		return KEY_IS_BRANCH | record_at(history->profile, sample, step->offset)->branch;
	}
	if (level)
		path->call = path_trie_parent(&history->calls->calls, path->call);
	return path->call ? call_tree_function(history->calls, path->call) : KEY_END;
}

static int compare_paths(const void *left, const void *right)
{
	const struct history_path *a = left, *b = right;

	return COMPARE(a->key, b->key);
}

/* Lightest first, as they are taken from the end. */
static int compare_groups(const void *left, const void *right)
{
	const struct history_group *a = left, *b = right;

	return COMPARE(a->weight.period, b->weight.period) ?: COMPARE(b->key, a->key);
}

/* Sorts a group's paths by their step at `level`, and queues the groups that are heavy enough. */
static void split_group(struct history *history, const struct history_group *parent, uint32_t level)
{
	struct history_path *paths = history->paths;
	size_t queued = arrlenu(history->pending);
	bool is_mixed = false;

	for (uint32_t i = parent->first; i < parent->end; i++) {
		paths[i].key = next_key(history, &paths[i], level);
		is_mixed |= paths[i].key != paths[parent->first].key;
	}
	if (is_mixed)
		qsort(&paths[parent->first], parent->end - parent->first, sizeof(*paths),
		      compare_paths);
	for (uint32_t i = parent->first; i < parent->end && paths[i].key != KEY_END;) {
		struct history_group group = { .key = paths[i].key, .first = i, .level = level };

		for (; i < parent->end && paths[i].key == group.key; i++)
			weight_add(&group.weight, &history->profile->samples[paths[i].sample]);
		group.end = i;
		if ((double)group.weight.period >= history->least_period)
			arrput(history->pending, group);
	}

	size_t count = arrlenu(history->pending) - queued;
	if (count > 1)
		qsort(&history->pending[queued], count, sizeof(struct history_group),
		      compare_groups);
}

static const struct column columns[] = {
	{ "percent", "Share", COLUMN_PERCENT | COLUMN_HEAT },
	{ "samples", NULL, 0 },
	{ "kind", NULL, 0 },
	{ "count", "Count", COLUMN_BLANK_NULL },
	{ "type", NULL, 0 },
	{ NULL, "Type", COLUMN_BLANK_NULL },
	{ "predicted_percent", "Pred.", COLUMN_PERCENT | COLUMN_BLANK_NULL },
	{ "aborted_percent", NULL, COLUMN_PERCENT },
	{ NULL, "Abort", COLUMN_PERCENT | COLUMN_BLANK_NULL },
	{ "cycles", "Cycles", COLUMN_BLANK_NULL },
	{ "iterations", NULL, 0 },
	{ NULL, "Iter.", COLUMN_BLANK_NULL },
	{ "from_address", NULL, 0 },
	{ "to_function", NULL, 0 },
	{ "to_address", NULL, 0 },
	{ "function", NULL, 0 },
	{ NULL, "History", COLUMN_INDENT | COLUMN_SHRINK | COLUMN_CODE },
};

struct step_stats {
	struct branch_counts counts;
	uint64_t timed, cycles;
};

static struct step_stats sum_step(const struct history *history, const struct history_group *group)
{
	struct step_stats stats = { 0 };

	for (const struct history_path *path = &history->paths[group->first];
	     path < history->paths + group->end; path++) {
		const struct history_step *step =
			&history->steps[path->first_step + group->level - 1];

		for (uint32_t i = 0; i < step->repeats; i++) {
			const struct branch_record *record = record_at(
				history->profile, &history->profile->samples[path->sample],
				step->offset + i * step->stride);

			branch_counts_add(&stats.counts, record);
			stats.timed += record->cycles != 0;
			stats.cycles += record->cycles;
		}
	}
	return stats;
}

static struct row *add_branch_row(const struct history *history, const struct history_group *group)
{
	const struct profile *profile = history->profile;
	const struct branch *branch = &profile->branches[(uint32_t)group->key];
	const struct sample *sample = &profile->samples[history->paths[group->first].sample];
	uint8_t type = history->flow->branches[(uint32_t)group->key].type;
	bool is_in_sampled_function =
		strcmp(owner_label(profile, branch->from),
		       owner_label(profile, profile->stacks[sample->stack].location)) == 0;
	struct step_stats stats = sum_step(history, group);
	bool is_hardware = history->flow->source == BRANCH_SOURCE_HARDWARE;
	double iterations = (double)stats.counts.count / (group->end - group->first);

	return table_add_row(
		history->table,
		(struct cell[]){
			percent_cell(group->weight.period, history->total_period),
			COUNT_CELL(group->weight.samples),
			text_cell("branch"),
			COUNT_CELL(stats.counts.count),
			text_cell(branch_type_name(type)),
			text_cell(branch_type_abbreviation(type)),
			percent_cell(stats.counts.judged - stats.counts.mispredicted,
				     stats.counts.judged),
			percent_cell(stats.counts.aborted, is_hardware ? stats.counts.count : 0),
			percent_cell(stats.counts.aborted,
				     stats.counts.aborted ? stats.counts.count : 0),
			stats.timed ? NUMBER_CELL((double)stats.cycles / stats.timed) : NULL_CELL,
			NUMBER_CELL(iterations),
			iterations > 1 ? NUMBER_CELL(iterations) : NULL_CELL,
			ADDRESS_CELL(profile->locations[branch->from].addr),
			text_cell(symbol_name_at(profile, branch->to)),
			ADDRESS_CELL(profile->locations[branch->to].addr),
			text_cell(symbol_name_at(profile, branch->from)),
			text_cell(report_format(history->report, "%s -> %s",
						(is_in_sampled_function ? spot_label : place_label)(
							history->report, profile, branch->from),
						target_label(history->report, profile, branch))),
		});
}

static struct row *add_function_row(const struct history *history,
				    const struct history_group *group)
{
	const char *name = function_name(history->profile, group->key);
	struct cell cells[ARRAY_SIZE(columns)] = {
		percent_cell(group->weight.period, history->total_period),
		COUNT_CELL(group->weight.samples),
		text_cell(group->level ? "caller" : "sample"),
		[ARRAY_SIZE(columns) - 2] = text_cell(name),
		text_cell(group->level ? report_format(history->report, "called from %s", name)
				       : name),
	};
	struct row *row = table_add_row(history->table, cells);

	row->tone = group->level ? TONE_DIM : TONE_STRONG;
	return row;
}

static void add_rows(struct history *history, const struct view_options *options)
{
	size_t function_limit = view_row_limit(options, FUNCTIONS_FOR_PEOPLE);
	double least =
		view_percent_limit(options, PERCENT_FOR_PEOPLE) / 100 * history->total_period;
	double part_of_function = options->is_for_people && options->percent_limit < 0
					  ? PERCENT_OF_FUNCTION_FOR_PEOPLE / 100
					  : 0;

	history->least_period = least;
	split_group(history, &(struct history_group){ .end = arrlenu(history->paths) }, 0);
	while (arrlenu(history->pending)) {
		struct history_group group = arrpop(history->pending);

		if (!group.level && !function_limit--) {
			history->table->rows_cut = arrlenu(history->pending) + 1;
			break;
		}
		if (!group.level)
			history->least_period = MAX(least, part_of_function * group.weight.period);

		struct row *row = group.key & KEY_IS_BRANCH ? add_branch_row(history, &group)
							    : add_function_row(history, &group);
		row->depth = group.level;
		split_group(history, &group, group.level + 1);
	}
}

int view_branch_history(const struct selection *selection, const struct view_options *options,
			struct report *report, UNUSED struct error *err)
{
	static const char *const titles[] = {
		[BRANCH_SOURCE_NONE] = "Each sampled function, then its callers",
		[BRANCH_SOURCE_HARDWARE] =
			"Each sampled function, the branches before it (newest first), its callers",
		[BRANCH_SOURCE_EMULATED] =
			"Each sampled function, the branches that followed, its callers",
	};
	AUTO(flow) *flow = flow_new(selection);
	AUTO_FREE uint32_t *leaves = xcalloc(arrlenu(selection->samples), sizeof(*leaves));
	AUTO(call_tree) *calls = call_tree_new(selection, leaves);
	struct history history = {
		.profile = selection->profile,
		.flow = flow,
		.calls = calls,
		.report = report,
		.table = report_add_table(report, "rows", titles[flow->source], columns,
					  ARRAY_SIZE(columns)),

	};

	report_branch_source(report, flow);
	report_how_to_record(report, flow);
	list_paths(&history, leaves);
	add_rows(&history, options);
	arrfree(history.steps);
	arrfree(history.paths);
	arrfree(history.pending);
	return 0;
}
