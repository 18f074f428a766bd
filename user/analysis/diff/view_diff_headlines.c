/* The first lines of a comparison: what changed, by how much and where, and the verdict for CI. */
#include <math.h>

#include "analysis/code/branch_report.h"
#include "analysis/code/source_text.h"
#include "analysis/diff/diff_report.h"

enum {
	MAX_HEADLINES = 4,
	MAX_QUOTED_BYTES = 64,
};

/* The block in which a function's cost moved most, in the direction of its verdict; or NULL. */
static const struct block_pair *telling_block(const struct diff_page *page, uint32_t function)
{
	struct cost_pair whole = diff_costs(page->diff, page->diff->pairs[function].self);
	const struct block_pair *best = NULL;
	double sign = whole.of[NEW] > whole.of[OLD] ? 1 : -1, most = 0;

	array_for_each(pair, page->blocks ? page->blocks->pairs : NULL) {
		struct cost_pair costs = diff_costs(page->diff, pair->weights);
		enum side side = sign > 0 ? NEW : OLD;
		const struct diff_side *from = &page->diff->sides[side];
		const struct block *lead = block_pair_lead(page->blocks, pair, side);
		/* An edit is the likelier cause, even if the time shows up in a block beside it. */
		double size = sign * (costs.of[NEW] - costs.of[OLD]) *
			      (pair->edits[OLD] || pair->edits[NEW] ? 8 : 1);

		if (lead && size > most &&
		    (from->pair_of_function[lead->function] == function ||
		     from->pair_of_function[from->profile->frames[lead->hot_frame].function] ==
			     function)) {
			best = pair;
			most = size;
		}
	}
	return best;
}

static void quote_line(const struct diff_page *page, uint64_t source)
{
	const struct profile *profile = page->diff->sides[NEW].profile;
	AUTO(source_text) *text = source_text_new(profile, page->options->user);
	struct frame frame = { .file = source >> 32, .line = (uint32_t)source };
	const char *line;

	source_text_line(text, &frame, &line);
	if (line && strlen(line) <= MAX_QUOTED_BYTES)
		report_add_headline(page->report, "  %5u | %s", frame.line, line);
}

static const char *place_of(const struct diff_page *page, const struct block_pair *pair)
{
	if (!pair)
		return "";

	enum side side = latest_side(pair), edited_side = pair->edits[NEW] ? NEW : OLD;
	const char *edits = diff_format_lines(
		page->report, diff_line_set(page, edited_side, pair->edits[edited_side]), true);
	if (edits && pair->status == BLOCK_CHANGED)
		return report_format(page->report, ", %s %s",
				     edited_side == NEW ? "edited at" : "after removing", edits);

	const char *spot = frame_label(page->report, page->diff->sides[side].profile,
				       block_pair_lead(page->blocks, pair, side)->hot_frame);
	return spot ? report_format(page->report, ", %s %s", side == NEW ? "at" : "was at", spot)
		    : "";
}

/* "250 ms -> 1.31 s (5.2x)". */
static const char *movement(const struct diff_page *page, struct cost_pair costs)
{
	const char *ratio = diff_format_ratio(page->report, costs.of[NEW] / costs.of[OLD]);

	if (!costs.of[OLD] || !costs.of[NEW])
		return diff_format_difference(page, costs);
	return report_format(page->report, "%s -> %s (%s)", diff_format_cost(page, costs.of[OLD]),
			     diff_format_cost(page, costs.of[NEW]), ratio);
}

static void add_change(const struct diff_page *page, uint32_t function)
{
	const struct function_pair *pair = &page->diff->pairs[function];
	const struct block_pair *block = telling_block(page, function);

	report_add_headline(
		page->report, "%s is %s: %s%s", pair->name, verdict_name(pair->change.verdict),
		movement(page, diff_costs(page->diff, pair->self)), place_of(page, block));
	if (block && block->status == BLOCK_CHANGED && block->edits[NEW] &&
	    page->options->with_source)
		quote_line(page, block->edits[NEW][0]);
}

static const char *advice(struct report *report, uint32_t runs)
{
	return runs ? report_format(report, "; %u runs a side should decide", runs) : "";
}

static void add_total(const struct diff_page *page)
{
	const struct change *total = &page->diff->total;
	const char *moved = movement(page, diff_total_costs(page->diff));
	struct report *report = page->report;

	if (page->diff->options.measure == MEASURE_SHARE)
		report_add_headline(report, "Whole program: unsure; shares always add up to 100%%");
	else if (total->verdict == VERDICT_UNSURE)
		report_add_headline(report, "Whole program: %s, unsure%s", moved,
				    advice(report, total->runs_needed));
	else if (total->verdict == VERDICT_SAME)
		report_add_headline(report, "Whole program: %s, the same within %s", moved,
				    diff_format_interval(report, total));
	else
		report_add_headline(report, "Whole program: %s, %s", moved,
				    verdict_name(total->verdict));
}

static void add_basis(const struct diff_page *page)
{
	static const char *const phrases[] = { [MEASURE_ABSOLUTE] = "absolute cost per run",
					       [MEASURE_RATE] = "cost per second",
					       [MEASURE_SHARE] = "share" };
	const struct diff *diff = page->diff;
	const struct diff_options *options = &diff->options;
	const struct diff_side *new = &diff->sides[NEW];
	const char *event = profile_string(new->profile, selection_event(new->selection)->name);
	const char *sides[SIDE_COUNT];

	for_each_side(side) {
		sides[side] = diff->sides[side].run_count == 1
				      ? options->names[side]
				      : report_format(page->report, "%u runs",
						      diff->sides[side].run_count);
		if (options->weights[side])
			sides[side] = report_format(page->report, "%s (weight %g)", sides[side],
						    options->weights[side]);
	}
	report_add_headline(page->report, "%s -> %s, by %s%s%s", sides[OLD], sides[NEW],
			    phrases[options->measure], *event ? ", in " : "", event);
}

void diff_report_headlines(const struct diff_page *page)
{
	const struct diff *diff = page->diff;
	size_t changes = 0;

	array_for_each(id, diff->ranking)
		if (verdict_is_change(diff->pairs[*id].change.verdict) && changes++ < MAX_HEADLINES)
			add_change(page, *id);
	if (!changes)
		report_add_headline(page->report,
				    "No function is slower or faster by more than noise explains");
	if (changes > MAX_HEADLINES)
		report_add_headline(page->report, "and %zu more changed", changes - MAX_HEADLINES);
	add_total(page);
	add_basis(page);
	array_for_each(warning, diff->warnings) {
		if (page->options->is_for_people)
			report_add_headline(page->report, "Warning: %s", *warning);
		else
			report_add_note(page->report, "Warning: %s", *warning);
	}
}

void diff_report_gate(const struct diff_page *page)
{
	static const char *const names[] = {
		[GATE_PASSED] = "passed", [GATE_UNDECIDED] = "undecided", [GATE_FAILED] = "failed"
	};
	AUTO_FREE char *reason = NULL;
	enum gate_result result = diff_gate(page->diff, &reason);

	report_add_field(page->report, "gate", text_cell(names[result]));
	report_add_field(page->report, "gate_reason",
			 text_cell(report_format(page->report, "%s", reason)));
	report_add_headline(page->report, "%s", reason);
}
