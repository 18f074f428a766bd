#include "analysis/view_parts.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

void view_add_parts(const struct selection *selection, const struct view_options *options,
		    struct report *report, view_part_fn *add, const void *context)
{
	add(&(struct view_part){ selection, options, report, false }, context);
	if (selection->off_cpu)
		add(&(struct view_part){ selection->off_cpu, options, report, true }, context);
}

struct table *part_add_table(const struct view_part *part, const char *key, const char *title,
			     const struct column *columns, size_t column_count)
{
	if (key && part->is_beside_cpu)
		key = report_format(part->report, "off_cpu_%s", key);
	if (selection_is_off_cpu(part->selection))
		title = report_format(part->report, "%s (blocked time)", title);
	return report_add_table(part->report, key, title, columns, column_count);
}

struct column part_amount_column(const struct view_part *part)
{
	return (struct column){ NULL, selection_is_off_cpu(part->selection) ? "Time" : "Samples",
				COLUMN_RIGHT };
}

struct cell part_amount(const struct view_part *part, struct weight weight)
{
	if (selection_is_off_cpu(part->selection))
		return text_cell(view_format_duration(part->report, weight.period));
	return COUNT_CELL(weight.samples);
}

struct cell part_share(const struct view_part *part, struct weight weight)
{
	return NUMBER_CELL(selection_percent(part->selection, weight.period));
}

uint64_t part_min_period(const struct view_part *part, double for_people)
{
	double percent = view_percent_limit(part->options, for_people);
	double period = ceil((double)part->selection->total.period * percent / 100);

	return period < 0x1p64 ? (uint64_t)period : UINT64_MAX;
}

struct call_tree *view_call_tree(const struct view_part *part)
{
	AUTO(call_tree) *tree = call_tree_new(part->selection, NULL);

	return part->is_beside_cpu ? call_tree_fold(tree, FOLD_KERNEL) : TAKE(tree);
}

const char *view_call_label(struct report *report, const char *name, bool is_recursive)
{
	return is_recursive ? report_format(report, "%s (recursive)", name) : name;
}

const char *view_format_duration(struct report *report, uint64_t duration_ns)
{
	double ms = (double)duration_ns / NS_PER_MS;

	if (ms >= 999.5)
		return report_format(report, "%.*f s", ms < 10000 ? 2 : 1, ms / 1000);
	return report_format(report, "%.*f ms", duration_ns && ms < 10 ? 2 : 0, ms);
}

const char *view_format_count(struct report *report, uint64_t count)
{
	const char *groups = "";

	for (; count >= 1000; count /= 1000)
		groups = report_format(report, ",%03" PRIu64 "%s", count % 1000, groups);
	return report_format(report, "%" PRIu64 "%s", count, groups);
}
