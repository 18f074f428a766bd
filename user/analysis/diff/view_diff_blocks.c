/* The table of paired blocks, and the account of what could not be paired. */
#include <math.h>

#include "analysis/code/branch_report.h"
#include "analysis/diff/diff_report.h"

enum {
	BLOCKS_FOR_PEOPLE = 8,
	MAX_UNPAIRED_NOTES = 3,
};

static const struct column block_columns[] = {
	{ "function", NULL, 0 },
	{ "object", NULL, 0 },
	{ "status", "Status", 0 },
	COST_COLUMNS("Change"),
	{ "old_cycles", NULL, 0 },
	{ "new_cycles", NULL, 0 },
	{ NULL, "Cycles", COLUMN_RIGHT | COLUMN_BLANK_NULL },
	{ "file", NULL, 0 },
	{ "old_lines", NULL, 0 },
	{ "new_lines", NULL, 0 },
	{ "edited_file", NULL, 0 },
	{ "old_edited_lines", NULL, 0 },
	{ "edited_lines", NULL, 0 },
	{ "old_start", NULL, 0 },
	{ "new_start", NULL, 0 },
	{ "paired_by", NULL, 0 },
	{ "recompiled", NULL, 0 },
	{ NULL, "Function", COLUMN_SHRINK },
	{ NULL, "Where", COLUMN_SHRINK | COLUMN_CODE },
};

static const char *const status_names[] = {
	[BLOCK_UNCHANGED] = "unchanged",
	[BLOCK_CHANGED] = "changed",
	[BLOCK_NEW] = "new",
	[BLOCK_GONE] = "gone",
};

static const char *const basis_names[] = {
	[BASIS_ADDRESS] = "address",
	[BASIS_LINES] = "lines",
	[BASIS_INSTRUCTIONS] = "instructions",
};

/* Per pass; not a number if no record of it carries cycles. */
static double mean_cycles(const struct diff_blocks *blocks, const struct block_pair *pair,
			  enum side side)
{
	double cycles = 0, passes = 0;

	array_for_each(id, pair->blocks[side]) {
		cycles += blocks->sides[side]->items[*id].cycles;
		passes = fmax(passes, (double)blocks->sides[side]->items[*id].timed);
	}
	return passes ? cycles / passes : NAN;
}

static struct cell start_cell(const struct block *block)
{
	return block ? ADDRESS_CELL(block->start) : NULL_CELL;
}

/* "app.c:29-31, edited 31", "app.c:20-21, was 10-11", or an address. */
static const char *where(const struct diff_page *page, const struct block_pair *pair,
			 const struct line_set lines[SIDE_COUNT],
			 const struct line_set edits[SIDE_COUNT])
{
	struct report *report = page->report;
	enum side side = latest_side(pair), edited_side = edits[NEW].file ? NEW : OLD;
	const char *place = diff_format_lines(report, lines[side], true);
	const char *was = diff_format_lines(report, lines[OLD], false);

	if (!place)
		return report_format(report, "0x%jx",
				     (uintmax_t)block_pair_lead(page->blocks, pair, side)->start);
	if (pair->status == BLOCK_CHANGED && edits[edited_side].file) {
		bool is_elsewhere = !lines[edited_side].file ||
				    strcmp(edits[edited_side].file, lines[edited_side].file) != 0;

		return report_format(report, "%s, %s %s", place,
				     edited_side == NEW ? "edited" : "removed",
				     diff_format_lines(report, edits[edited_side], is_elsewhere));
	}
	if (pair->is_recompiled)
		return report_format(report, "%s, recompiled", place);
	if (was && strcmp(was, diff_format_lines(report, lines[side], false)) != 0)
		return report_format(report, "%s, was %s", place, was);
	return place;
}

/* A side that lacks the block has no lines of it, which is known. */
static struct cell lines_cell(const struct block_pair *pair, enum side side, struct line_set lines)
{
	return pair->blocks[side] ? lines.lines : (struct cell){ .kind = CELL_LIST };
}

static void add_block(const struct diff_page *page, struct table *table,
		      const struct block_pair *pair)
{
	const struct function_pair *function = diff_block_function(page, pair);
	struct cost_pair costs = diff_costs(page->diff, pair->weights);
	struct line_set lines[SIDE_COUNT], edits[SIDE_COUNT];
	double cycles[SIDE_COUNT];

	for_each_side(side) {
		lines[side] = diff_block_lines(page, pair, side);
		edits[side] = diff_line_set(page, side, pair->edits[side]);
		cycles[side] = mean_cycles(page->blocks, pair, side);
	}
	table_add_row(
		table,
		(struct cell[]){
			text_cell(function->name),
			text_cell(function->object),
			text_cell(status_names[pair->status]),
			COST_CELLS(page, costs),
			number_or_null(cycles[OLD]),
			number_or_null(cycles[NEW]),
			text_cell(isnan(cycles[OLD] + cycles[NEW])
					  ? NULL
					  : report_format(page->report, "%.1f>%.1f", cycles[OLD],
							  cycles[NEW])),
			text_cell(lines[latest_side(pair)].file),
			lines_cell(pair, OLD, lines[OLD]),
			lines_cell(pair, NEW, lines[NEW]),
			text_cell(edits[NEW].file ?: edits[OLD].file),
			edits[OLD].lines,
			edits[NEW].lines,
			start_cell(block_pair_lead(page->blocks, pair, OLD)),
			start_cell(block_pair_lead(page->blocks, pair, NEW)),
			text_cell(basis_names[pair->basis]),
			FLAG_CELL(pair->is_recompiled),
			text_cell(function->name),
			text_cell(page->options->is_for_people ? where(page, pair, lines, edits)
							       : NULL),
		})
		->tone = pair->status == BLOCK_UNCHANGED ? TONE_PLAIN : TONE_STRONG;
}

void diff_report_blocks(const struct diff_page *page)
{
	struct table *table = report_add_table(page->report, "blocks", "Hot blocks", block_columns,
					       ARRAY_SIZE(block_columns));
	AUTO_ARRAY struct cost_pair *costs = NULL;

	array_for_each(pair, page->blocks->pairs) {
		arrput(costs, diff_costs(page->diff, pair->weights));
		table->rows_cut += pair->weights[OLD].period || pair->weights[NEW].period;
	}

	AUTO_ARRAY uint32_t *rows =
		diff_top_rows(page, costs, view_row_limit(page->options, BLOCKS_FOR_PEOPLE));
	array_for_each(row, rows)
		add_block(page, table, &page->blocks->pairs[*row]);
	table->rows_cut = rows ? table->rows_cut - arrlenu(rows) : 0;
}

static const struct column unpaired_columns[] = {
	{ "object", NULL, 0 },
	{ "reason", NULL, 0 },
	{ "old", NULL, 0 },
	{ "new", NULL, 0 },
};

struct leftover {
	const char *object, *reason;
	struct weight weights[SIDE_COUNT];
};

static const char *why_unpaired(const struct profile *profile, const struct block *block)
{
	const struct profile_object *object = &profile->objects[block->object];

	if (object->kind == OBJECT_UNKNOWN)
		return "it lies in no known file";
	if (object->is_missing)
		return "the binary is missing, so there are no symbols, lines or code, and offsets cannot be trusted unless the build ids match (try --symfs DIR)";
	if (object->kind != OBJECT_FILE)
		return "the builds differ, and its code is never saved";
	return "the other side has no symbols or code that match it";
}

/* A growable array, to be freed. */
static struct leftover *list_leftovers(const struct diff_page *page)
{
	AUTO(intern) *keys = intern_new();
	struct leftover *leftovers = NULL;

	for_each_side(side) {
		const struct profile *profile = page->diff->sides[side].profile;
		const struct block *items = page->blocks->sides[side]->items;

		array_for_each(block, items) {
			if (!block->weight.samples ||
			    page->blocks->pair_of_block[side][block - items] != NO_ID)
				continue;

			struct leftover found = { .object = object_name(profile, block->object),
						  .reason = why_unpaired(profile, block) };
			AUTO_FREE char *key = xasprintf("%s %s", found.reason, found.object);
			uint32_t index = intern_string(keys, key);
			if (!leftovers || index == arrlenu(leftovers))
				arrput(leftovers, found);
			weight_merge(&leftovers[index].weights[side], block->weight);
		}
	}
	return leftovers;
}

static void note_unmapped_sources(const struct diff_page *page)
{
	struct weight weights[SIDE_COUNT] = { 0 };

	array_for_each(pair, page->blocks->pairs)
		for_each_side(side)
			if (pair->basis == BASIS_INSTRUCTIONS && pair->blocks[OLD] &&
			    pair->blocks[NEW])
				weight_merge(&weights[side], pair->weights[side]);

	double percent = diff_percent(page->diff, diff_costs(page->diff, weights));
	if (percent >= 5)
		report_add_note(
			page->report,
			"Blocks with %.0f%% of the cost were paired by their instructions, as their source is not known on both sides. To see edited lines, build with -g, and for perf.data give --before DIR --after DIR.",
			percent);
}

void diff_report_unpaired(const struct diff_page *page)
{
	struct table *table = report_add_table(page->report, "unpaired", NULL, unpaired_columns,
					       ARRAY_SIZE(unpaired_columns));
	AUTO_ARRAY struct leftover *leftovers = list_leftovers(page);
	size_t notes = 0;

	array_for_each(leftover, leftovers) {
		struct cost_pair costs = diff_costs(page->diff, leftover->weights);
		double percent = diff_percent(page->diff, costs);

		table_add_row(table, (struct cell[]){ text_cell(leftover->object),
						      text_cell(leftover->reason),
						      NUMBER_CELL(costs.of[OLD]),
						      NUMBER_CELL(costs.of[NEW]) });
		if (percent >= 1 && notes++ < MAX_UNPAIRED_NOTES)
			report_add_note(page->report,
					"Could not pair code in %s, with %.0f%% of the cost: %s.",
					leftover->object, percent, leftover->reason);
	}
	if (profile_has_folded(page->diff->sides[OLD].profile) ||
	    profile_has_folded(page->diff->sides[NEW].profile))
		report_add_note(page->report,
				"Folded text has no addresses, so it has no blocks to pair.");
	note_unmapped_sources(page);
}
