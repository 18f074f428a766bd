#include "analysis/code/branch_report.h"

enum {
	BLOCKS_FOR_PEOPLE = 20,
};

static const struct column block_columns[] = {
	{ "percent", "Time", COLUMN_PERCENT | COLUMN_HEAT },
	{ "samples", NULL, 0 },
	{ "executions", "Runs", COLUMN_BLANK_NULL },
	{ "seen", NULL, 0 },
	{ "per_call", NULL, 0 },
	{ "per_trip", NULL, 0 },
	{ NULL, "Frequency", COLUMN_RIGHT | COLUMN_BLANK_NULL },
	{ "cycles", "Cycles", COLUMN_BLANK_NULL },
	{ "mean_cycles", "Mean", COLUMN_BLANK_NULL },
	{ "start", "Address", COLUMN_DIM },
	{ "end", NULL, 0 },
	{ "function", NULL, 0 },
	{ "object", NULL, 0 },
	{ NULL, "Function", COLUMN_SHRINK },
	{ "file", NULL, 0 },
	{ "first_line", NULL, 0 },
	{ "last_line", NULL, 0 },
	{ "hot_function", NULL, 0 },
	{ "hot_file", NULL, 0 },
	{ "hot_line", NULL, 0 },
	{ NULL, "Source", COLUMN_SHRINK | COLUMN_CODE | COLUMN_BLANK_NULL },
};

static const char *const bias_notes[] = {
	[BASIS_ONE_LOOP] =
		"Traces start in proportion to time, so counts favour slow code: runs are given only within the hottest loop. Odds, trips and frequencies hold everywhere.",
	[BASIS_CYCLES] =
		"Counts of branches favour slow code; runs are corrected for that by the records' cycles.",
	[BASIS_BRANCHES] = NULL,
};

const char *block_function_label(const struct profile *profile, const struct block *block)
{
	if (profile->functions[block->function].is_unnamed && !block->code)
		return object_name(profile, block->object);
	return function_name(profile, block->function);
}

const char *block_source_label(struct report *report, const struct profile *profile,
			       const struct block *block)
{
	const char *span = lines_label(report, profile_string(profile, block->file),
				       block->first_line, block->last_line);
	const char *hottest = frame_label(report, profile, block->hot_frame);

	if (!span || !hottest || profile->frames[block->hot_frame].caller == NO_ID)
		return span ?: hottest;
	return report_format(report, "%s > %s", span, hottest);
}

static void add_block(struct report *report, struct table *table, const struct blocks *blocks,
		      const struct loops *loops, uint32_t id)
{
	const struct selection *selection = blocks->flow->selection;
	const struct profile *profile = selection->profile;
	const struct block *block = &blocks->items[id];
	const struct frame *hot = &profile->frames[block->hot_frame];
	bool has_records = blocks->flow->source != BRANCH_SOURCE_NONE;
	bool is_in_loop = loops->nest->of_block[id] != NO_ID;
	double frequency = has_records ? loops->nest->frequency[id] : NAN;

	table_add_row(
		table,
		(struct cell[]){
			NUMBER_CELL(selection_percent(selection, block->weight.period)),
			COUNT_CELL(block->weight.samples),
			isnan(loops->executions[id]) ? NULL_CELL
						     : COUNT_CELL(llround(loops->executions[id])),
			has_records ? COUNT_CELL(block->seen) : NULL_CELL,
			number_or_null(is_in_loop ? NAN : frequency),
			number_or_null(is_in_loop ? frequency : NAN),
			text_cell(isnan(frequency) ? NULL
						   : report_format(report, "%.2f/%s", frequency,
								   is_in_loop ? "trip" : "call")),
			block->timed ? COUNT_CELL(llround(block->cycles)) : NULL_CELL,
			block->timed ? NUMBER_CELL(block->cycles / block->timed) : NULL_CELL,
			ADDRESS_CELL(block->start),
			ADDRESS_CELL(block->last),
			text_cell(function_name(profile, block->function)),
			text_cell(object_name(profile, block->object)),
			text_cell(block_function_label(profile, block)),
			text_cell(profile_string(profile, block->file)),
			line_cell(block->first_line),
			line_cell(block->last_line),
			text_cell(function_name(profile, hot->function)),
			text_cell(profile_string(profile, hot->file)),
			line_cell(hot->line),
			text_cell(block_source_label(report, profile, block)),
		});
}

void report_blocks(struct report *report, const char *key, const struct blocks *blocks,
		   const struct loops *loops, size_t limit, double percent_limit)
{
	struct table *table = report_add_table(report, key, "Hot blocks", block_columns,
					       ARRAY_SIZE(block_columns));
	AUTO_ARRAY uint32_t *order = blocks_by_heat(blocks);

	array_for_each(id, order) {
		if (arrlenu(table->rows) == limit ||
		    selection_percent(blocks->flow->selection, blocks->items[*id].weight.period) <
			    percent_limit)
			break;
		add_block(report, table, blocks, loops, *id);
	}
	table->rows_cut = arrlenu(order) - arrlenu(table->rows);
	report_how_to_record(report, blocks->flow);
	if (blocks->flow->source != BRANCH_SOURCE_NONE && bias_notes[loops->basis])
		report_add_note(report, "%s", bias_notes[loops->basis]);
}

int view_blocks(const struct selection *selection, const struct view_options *options,
		struct report *report, struct error *err)
{
	if (require_addresses(selection->profile, err) < 0)
		return -1;

	AUTO(blocks) *blocks = blocks_new(selection);
	AUTO(loops) *loops = loops_new(blocks);

	report_branch_source(report, blocks->flow);
	report_blocks(report, "rows", blocks, loops, view_row_limit(options, BLOCKS_FOR_PEOPLE),
		      view_percent_limit(options, 0));
	return 0;
}
