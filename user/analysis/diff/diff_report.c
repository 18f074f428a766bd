#include "analysis/diff/diff_report.h"

#include <math.h>
#include <string.h>

#include "analysis/diff/likeness.h"
#include "analysis/words.h"

struct cost_pair diff_costs(const struct diff *diff, const struct weight weights[SIDE_COUNT])
{
	return (struct cost_pair){ { diff_cost(diff, OLD, weights[OLD]),
				     diff_cost(diff, NEW, weights[NEW]) } };
}

struct cost_pair diff_total_costs(const struct diff *diff)
{
	return diff_costs(diff, (struct weight[]){ diff->sides[OLD].selection->total,
						   diff->sides[NEW].selection->total });
}

double diff_percent(const struct diff *diff, struct cost_pair costs)
{
	struct cost_pair total = diff_total_costs(diff);

	return 100 * fmax(costs.of[OLD] / total.of[OLD], costs.of[NEW] / total.of[NEW]);
}

/* With SIDE_COUNT for a side, by the size of the difference. */
struct cost_order {
	const struct cost_pair *costs;
	enum side side;
};

static double sort_key(const struct cost_order *order, uint32_t index)
{
	const double *of = order->costs[index].of;

	return order->side == SIDE_COUNT ? fabs(of[NEW] - of[OLD]) : of[order->side];
}

static int by_cost(const void *left, const void *right, void *order)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(sort_key(order, b), sort_key(order, a)) ?: COMPARE(a, b);
}

uint32_t *diff_top_rows(const struct diff_page *page, const struct cost_pair *costs, size_t limit)
{
	AUTO_FREE bool *is_listed = xcalloc(arrlenu(costs), sizeof(bool));
	double min_percent = view_percent_limit(page->options, 0.5);
	uint32_t *rows = NULL;

	for_each_side(side) {
		AUTO_ARRAY uint32_t *order = NULL;

		for (uint32_t i = 0; i < arrlenu(costs); i++)
			if (costs[i].of[side] && diff_percent(page->diff, costs[i]) >= min_percent)
				arrput(order, i);
		array_sort_with(order, by_cost, (&(struct cost_order){ costs, side }));
		for (size_t i = 0; i < MIN(arrlenu(order), limit); i++) {
			if (!is_listed[order[i]])
				arrput(rows, order[i]);
			is_listed[order[i]] = true;
		}
	}
	array_sort_with(rows, by_cost, (&(struct cost_order){ costs, SIDE_COUNT }));
	return rows;
}

static const char *three_digits(struct report *report, double number, const char *unit)
{
	return report_format(report, "%.*f%s",
			     number >= 99.95   ? 0
			     : number >= 9.995 ? 1
					       : 2,
			     number, unit);
}

const char *diff_format_cost(const struct diff_page *page, double cost)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P" };
	const char *unit = page->diff->unit;
	size_t prefix = 0;

	if (!cost)
		return "0";
	if (page->diff->options.measure == MEASURE_SHARE)
		return report_format(page->report, "%.1f%%", cost);
	if (strcmp(unit, "ms") == 0 && cost >= 999.5)
		return three_digits(page->report, cost / 1000, " s");
	if (strcmp(unit, "ms") == 0 || strcmp(unit, "ms/s") == 0)
		return report_format(page->report, "%.*f %s", cost < 9.95, cost, unit);
	for (; cost >= 999.5 && prefix + 1 < ARRAY_SIZE(prefixes); prefix++)
		cost /= 1000;
	return three_digits(page->report, cost, prefixes[prefix]);
}

const char *diff_format_difference(const struct diff_page *page, struct cost_pair costs)
{
	double difference = costs.of[NEW] - costs.of[OLD];

	return report_format(page->report, "%s%s",
			     difference > 0   ? "+"
			     : difference < 0 ? "-"
					      : "",
			     diff_format_cost(page, fabs(difference)));
}

const char *diff_format_ratio(struct report *report, double ratio)
{
	if (!isfinite(ratio))
		return NULL;
	if (ratio >= 2)
		return report_format(report, "%.*fx", ratio < 9.95, ratio);
	return report_format(report, "%+ld%%", lround(100 * (ratio - 1)));
}

const char *diff_format_interval(struct report *report, const struct change *change)
{
	if (!isfinite(change->high) || !change->low)
		return NULL;
	return report_format(report, "%s to %s", diff_format_ratio(report, change->low),
			     diff_format_ratio(report, change->high));
}

struct line_set diff_line_set(const struct diff_page *page, enum side side, const uint64_t *sources)
{
	const struct profile *profile = page->diff->sides[side].profile;
	AUTO_ARRAY uint64_t *found = NULL;
	AUTO_ARRAY uint32_t *lines = NULL;
	uint32_t file = 0;

	array_for_each(source, sources) {
		uint32_t path = *source >> 32, line = (uint32_t)*source;

		if (line && !file)
			file = path;
		if (line && path && path == file)
			arrput(found, line);
	}
	tokens_settle(found);
	array_for_each(line, found)
		arrput(lines, *line);
	if (!lines)
		return (struct line_set){ NULL, NULL_CELL };
	return (struct line_set){ profile_string(profile, file),
				  report_list(page->report, lines, arrlenu(lines)) };
}

const char *diff_format_lines(struct report *report, struct line_set set, bool with_file)
{
	if (!set.file)
		return NULL;

	AUTO_FREE char *ranges = words_of_ranges(set.lines.list, set.lines.list_size);
	return report_format(report, "%s%s%s", with_file ? basename(set.file) : "",
			     with_file ? ":" : "", ranges);
}

struct line_set diff_block_lines(const struct diff_page *page, const struct block_pair *pair,
				 enum side side)
{
	const struct blocks *blocks = page->blocks->sides[side];
	const struct frame *rows = page->diff->sides[side].profile->frames;
	AUTO_ARRAY uint64_t *sources = NULL;

	array_for_each(id, pair->blocks[side]) {
		const struct block *block = &blocks->items[*id];

		if (block->function != block_pair_lead(page->blocks, pair, side)->function)
			continue;
		for (uint32_t i = 0; i < block->frame_count; i++) {
			uint32_t frame = blocks->frames[block->first_frame + i];

			while (rows[frame].caller != NO_ID)
				frame = rows[frame].caller;
			arrput(sources, line_of_frame(&rows[frame]));
		}
	}
	return diff_line_set(page, side, sources);
}

const struct function_pair *diff_block_function(const struct diff_page *page,
						const struct block_pair *pair)
{
	enum side side = latest_side(pair);
	const struct block *lead = block_pair_lead(page->blocks, pair, side);

	return &page->diff->pairs[page->diff->sides[side].pair_of_function[lead->function]];
}
