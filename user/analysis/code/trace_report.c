#include "analysis/code/trace_report.h"

#include "analysis/code/branch_report.h"

enum {
	FUNCTIONS_FOR_PEOPLE = 5,
};

static const struct {
	const char *key, *text;
} reasons[TRACE_END_COUNT] = {
	[TRACE_FULL] = { "full", "reached the limit on records" },
	[TRACE_STEP_LIMIT] = { "step_limit", "reached the limit on instructions" },
	[TRACE_NOT_DECODED] = { "not_decoded", "code not yet decoded" },
	[TRACE_UNKNOWN_BRANCH] = { "unknown_branch", "branch on an unknown value" },
	[TRACE_UNKNOWN_STORE] = { "unknown_store", "store to an unknown address" },
	[TRACE_SYSTEM_CALL] = { "system_call", "system call" },
	[TRACE_UNREADABLE] = { "unreadable", "unreadable memory" },
	[TRACE_UNMODELLED] = { "unmodelled", "instruction not modelled" },
	[TRACE_STORES_FULL] = { "memory_limit", "touched too much memory" },
	[TRACE_MUTABLE_CODE] = { "mutable_code", "generated or patched code" },
};

/* The traces that start in one function, or in any. */
struct coverage {
	uint32_t function;
	uint64_t traces, records;
	uint64_t ends[TRACE_END_COUNT];
};

static void add_trace(struct coverage *coverage, const struct sample *sample)
{
	coverage->traces++;
	coverage->records += sample->record_count;
	coverage->ends[sample->trace_end]++;
}

static int compare_coverage(const void *left, const void *right, void *profile)
{
	const struct coverage *a = left, *b = right;

	return COMPARE(b->traces, a->traces) ?: function_compare(profile, a->function, b->function);
}

static struct coverage *coverage_by_function(const struct selection *selection,
					     struct coverage *all)
{
	const struct profile *profile = selection->profile;
	AUTO_IDMAP struct idmap row_of = { 0 };
	struct coverage *rows = NULL;

	array_for_each(id, selection->samples) {
		const struct sample *sample = &profile->samples[*id];

		if (sample->trace_end == TRACE_NONE || sample->trace_end >= TRACE_END_COUNT)
			continue;

		uint32_t function =
			profile_outer_frame(profile, profile->stacks[sample->stack].location)
				->function;
		uint32_t *row = idmap_slot(&row_of, function);
		if (*row == NO_ID) {
			*row = arrlenu(rows);
			arrput(rows, ((struct coverage){ .function = function }));
		}
		add_trace(&rows[*row], sample);
		add_trace(all, sample);
	}
	array_sort_with(rows, compare_coverage, profile);
	return rows;
}

/* The commonest end of those not yet listed, or TRACE_NONE. */
static enum trace_end commonest_end(const struct coverage *coverage, unsigned listed)
{
	enum trace_end best = TRACE_NONE;

	for (enum trace_end end = TRACE_FULL; end < TRACE_END_COUNT; end++)
		if (!(listed >> end & 1) && coverage->ends[end] > coverage->ends[best])
			best = end;
	return best;
}

static void add_ends(struct report *report, const struct coverage *all)
{
	static const struct column columns[] = {
		{ "percent", "Share", COLUMN_PERCENT },
		{ "traces", "Traces", 0 },
		{ "reason", NULL, 0 },
		{ NULL, "Reason", 0 },
	};
	struct table *table = report_add_table(report, "trace_ends", "Why traces ended", columns,
					       ARRAY_SIZE(columns));
	enum trace_end end;

	for (unsigned listed = 0; (end = commonest_end(all, listed)); listed |= 1U << end)
		table_add_row(table, (struct cell[]){
					     percent_cell(all->ends[end], all->traces),
					     COUNT_CELL(all->ends[end]),
					     text_cell(reasons[end].key),
					     text_cell(reasons[end].text),
				     });
}

void report_traces(struct report *report, const struct selection *selection,
		   const struct view_options *options)
{
	static const struct column columns[] = {
		{ "traces", "Traces", 0 },
		{ "mean_records", "Records", 0 },
		{ "full_percent", "Full", COLUMN_PERCENT },
		{ "function", "Function", COLUMN_SHRINK },
		{ "object", NULL, 0 },
		{ "early_end", NULL, 0 },
		{ NULL, "Others mostly ended by", COLUMN_BLANK_NULL | COLUMN_DIM },
	};
	struct coverage all = { 0 };
	AUTO_ARRAY struct coverage *rows = coverage_by_function(selection, &all);
	size_t shown = MIN(arrlenu(rows), view_row_limit(options, FUNCTIONS_FOR_PEOPLE));

	report_add_field(report, "traces", COUNT_CELL(all.traces));
	add_ends(report, &all);

	struct table *table =
		report_add_table(report, "coverage", "Coverage, by where traces start", columns,
				 ARRAY_SIZE(columns));
	table->rows_cut = arrlenu(rows) - shown;
	for (size_t i = 0; i < shown; i++) {
		enum trace_end early = commonest_end(&rows[i], 1U << TRACE_FULL);

		table_add_row(table, (struct cell[]){
					     COUNT_CELL(rows[i].traces),
					     NUMBER_CELL((double)rows[i].records / rows[i].traces),
					     percent_cell(rows[i].ends[TRACE_FULL], rows[i].traces),
					     text_cell(function_name(selection->profile,
								     rows[i].function)),
					     text_cell(function_object_name(selection->profile,
									    rows[i].function)),
					     text_cell(reasons[early].key),
					     text_cell(reasons[early].text),
				     });
	}
}
