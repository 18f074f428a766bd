/* The table of paired streams. */
#include "analysis/diff/diff_report.h"
#include "analysis/diff/diff_streams.h"
#include "analysis/words.h"

enum {
	STREAMS_FOR_PEOPLE = 5,
	MIN_SAMPLES_TO_MISS = 8, /* so many fall on one side by a chance of under 1% */
};

static const struct column stream_columns[] = {
	{ "status", "Status", 0 },
	COST_COLUMNS(NULL),
	{ "old_samples", NULL, 0 },
	{ "new_samples", NULL, 0 },
	{ NULL, "Seen", COLUMN_RIGHT | COLUMN_DIM },
	{ "loop", NULL, 0 },
	{ "edited_file", NULL, 0 },
	{ "old_edited_lines", NULL, 0 },
	{ "edited_lines", NULL, 0 },
	{ "path", NULL, 0 },
	{ NULL, "Edited", COLUMN_BLANK_NULL | COLUMN_DIM | COLUMN_SHRINK | COLUMN_CODE },
	{ NULL, "Stream", COLUMN_SHRINK | COLUMN_CODE },
};

static bool is_edited(const struct stream *stream, enum side side)
{
	return stream->edits[side] != NO_ID || stream->edited_calls[side] != NO_ID;
}

/* A rare stream is often missed by one side. That means nothing while all its code is there. */
static bool is_absent(const struct diff_page *page, const struct diff_streams *streams,
		      const struct stream *stream, const uint32_t *steps, enum side side)
{
	if (stream->weights[side].samples)
		return false;
	array_for_each(step, steps) {
		enum block_status lacking = side == OLD ? BLOCK_NEW : BLOCK_GONE;

		if (streams->is_of_blocks ? page->blocks->pairs[*step].status == lacking
					  : page->diff->pairs[*step].functions[side] == NO_ID)
			return true;
	}
	return stream->weights[other_side(side)].samples >= MIN_SAMPLES_TO_MISS;
}

static const char *status_of(const struct diff_page *page, const struct diff_streams *streams,
			     const struct stream *stream, const uint32_t *steps)
{
	if (is_absent(page, streams, stream, steps, NEW))
		return "old only";
	if (is_absent(page, streams, stream, steps, OLD))
		return "new only";
	return is_edited(stream, OLD) || is_edited(stream, NEW) ? "changed" : "matched";
}

static struct line_set edited_lines(const struct diff_page *page,
				    const struct diff_streams *streams, const struct stream *stream,
				    const uint32_t *steps, enum side side)
{
	const struct block_pair *pairs = page->blocks->pairs;
	AUTO_ARRAY uint64_t *sources = NULL;

	array_for_each(source,
		       stream->edits[side] == NO_ID ? NULL : pairs[stream->edits[side]].edits[side])
		arrput(sources, *source);
	array_for_each(step, streams->is_of_blocks ? steps : NULL)
		array_for_each(source, pairs[*step].edits[side])
			arrput(sources, *source);
	if (stream->edited_calls[side] != NO_ID)
		arrput(sources,
		       line_of_frame(&page->diff->sides[side]
					      .profile->frames[stream->edited_calls[side]]));
	return diff_line_set(page, side, sources);
}

/* "main 12-14"; with `is_brief`, without the function. */
static const char *block_label(const struct diff_page *page, const struct block_pair *pair,
			       bool is_brief)
{
	enum side side = latest_side(pair);
	const char *place =
		diff_format_lines(page->report, diff_block_lines(page, pair, side), false);

	place = place
			?: report_format(
				   page->report, "0x%jx",
				   (uintmax_t)block_pair_lead(page->blocks, pair, side)->start);
	return is_brief ? place
			: report_format(page->report, "%s %s",
					diff_block_function(page, pair)->name, place);
}

/* For people, blocks name a function only as they enter it, and calls start from the innermost. */
static struct cell path_cell(const struct diff_page *page, const struct diff_streams *streams,
			     const struct stream *stream, const uint32_t *steps)
{
	const struct block_pair *pairs = page->blocks->pairs;
	bool is_for_people = page->options->is_for_people;
	AUTO_ARRAY const char **names = NULL;
	size_t count = arrlenu(steps);

	for (size_t i = 0; i < count; i++) {
		if (!streams->is_of_blocks) {
			arrput(names,
			       page->diff->pairs[steps[is_for_people ? count - 1 - i : i]].name);
			continue;
		}

		bool is_brief = is_for_people && i &&
				diff_block_function(page, &pairs[steps[i]]) ==
					diff_block_function(page, &pairs[steps[i - 1]]);
		arrput(names, block_label(page, &pairs[steps[i]], is_brief));
	}
	if (!is_for_people)
		return report_path(page->report, names, count);

	AUTO_FREE char *text = words_join(names, count, streams->is_of_blocks ? " > " : " < ");
	return text_cell(report_format(page->report, "%s%s", stream->is_loop ? "loop " : "", text));
}

static void add_stream(const struct diff_page *page, struct table *table,
		       const struct diff_streams *streams, const struct stream *stream,
		       struct cost_pair costs)
{
	AUTO_ARRAY uint32_t *steps = stream_steps(streams, stream);
	struct line_set old = edited_lines(page, streams, stream, steps, OLD);
	struct line_set new = edited_lines(page, streams, stream, steps, NEW);
	const char *status = status_of(page, streams, stream, steps);
	struct cell path = path_cell(page, streams, stream, steps);

	table_add_row(
		table,
		(struct cell[]){
			text_cell(status),
			COST_CELLS(page, costs),
			COUNT_CELL(stream->weights[OLD].samples),
			COUNT_CELL(stream->weights[NEW].samples),
			text_cell(streams->is_of_blocks
					  ? report_format(page->report, "%ju>%ju",
							  (uintmax_t)stream->weights[OLD].samples,
							  (uintmax_t)stream->weights[NEW].samples)
					  : NULL),
			FLAG_CELL(stream->is_loop),
			text_cell(new.file ?: old.file),
			old.lines,
			new.lines,
			path,
			text_cell(strcmp(status, "changed") == 0
					  ? diff_format_lines(page->report, new.file ? new : old,
							      true)
					  : NULL),
			path,
		});
}

static const char *source_of(const struct diff_page *page, const struct diff_streams *streams)
{
	if (!streams->is_of_blocks)
		return "call paths";
	for_each_side(side)
		if (page->blocks->sides[side]->flow->source == BRANCH_SOURCE_EMULATED)
			return "emulated branch records";
	return "hardware branch records";
}

void diff_report_streams(const struct diff_page *page)
{
	AUTO(diff_streams) *streams = diff_streams_new(page->blocks);
	const char *source = source_of(page, streams);
	struct table *table =
		report_add_table(page->report, "streams",
				 report_format(page->report, "Hot streams, %sfrom %s",
					       streams->is_of_blocks ? "estimated " : "", source),
				 stream_columns, ARRAY_SIZE(stream_columns));
	AUTO_ARRAY struct cost_pair *costs = NULL;

	report_add_field(page->report, "stream_source", text_cell(source));
	array_for_each(stream, streams->items)
		arrput(costs,
		       ((struct cost_pair){
			       { streams->scales[OLD] * (double)stream->weights[OLD].period,
				 streams->scales[NEW] * (double)stream->weights[NEW].period } }));

	AUTO_ARRAY uint32_t *rows =
		diff_top_rows(page, costs, view_row_limit(page->options, STREAMS_FOR_PEOPLE));
	for (size_t i = 0; i < arrlenu(rows) && costs; i++)
		add_stream(page, table, streams, &streams->items[rows[i]], costs[rows[i]]);
	table->rows_cut = arrlenu(costs) - arrlenu(rows);
}
