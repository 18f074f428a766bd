#include "analysis/view_parts.h"

#include <string.h>

#include "analysis/thread_time.h"
#include "analysis/words.h"
#include "base/text.h"

static const struct {
	const char *key, *cause;
} stack_ends[STACK_END_COUNT] = {
	[STACK_ROOT] = { "root", NULL },
	[STACK_KERNEL_ONLY] = { "kernel_only", NULL },
	[STACK_UNCHECKED] = { "unchecked", NULL },
	[STACK_TOO_DEEP] = { "too_deep", "too deep" },
	[STACK_UNREADABLE] = { "unreadable", "stack memory not resident" },
	[STACK_COPY_SHORT] = { "copy_short", "longer than the stack copy" },
	[STACK_BAD_FRAME] = { "bad_frame", "led outside code" },
	[STACK_NO_RULE] = { "no_rule", "no unwind data or frame pointer" },
	[STACK_UNSUPPORTED] = { "unsupported", "unwind rule not supported" },
	[STACK_REMAPPED] = { "remapped", "code replaced while sampling" },
	[STACK_CUT] = { "cut", "cause not recorded" },
};

static const struct {
	const char *key, *headline;
} methods[] = {
	[METHOD_BPF] = { "bpf", NULL },
	[METHOD_STACK_COPY] = { "stack-copy",
				"Recorded without BPF, from copies of the stack. That cuts deep stacks, and misses short-lived processes and, with a :u event, time in the kernel." },
	[METHOD_PERF_DATA] = { "perf.data", NULL },
	[METHOD_FOLDED] = { "folded", NULL },
};

struct summary_totals {
	uint64_t samples, lost, duration_ns;
	uint64_t by_end[STACK_END_COUNT];
	uint64_t complete, cut, unwound_in_kernel;
	unsigned methods; /* a bit for each enum capture_method */
};

static struct summary_totals add_up(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct summary_totals totals = { .samples = selection->total.samples };

	array_for_each(index, selection->samples) {
		const struct sample *sample = &profile->samples[*index];

		totals.by_end[sample->end] += sample->count;
		if (sample->flags & SAMPLE_UNWOUND_IN_KERNEL)
			totals.unwound_in_kernel += sample->count;
	}
	for (int end = 0; end < STACK_END_COUNT; end++) {
		totals.complete += stack_is_complete(end) ? totals.by_end[end] : 0;
		totals.cut += stack_is_cut(end) ? totals.by_end[end] : 0;
	}
	array_for_each(loss, profile->losses)
		totals.lost += loss->count;
	array_for_each(run, profile->runs) {
		totals.duration_ns += run->duration_ns;
		totals.methods |= 1U << run->method;
	}
	return totals;
}

/* A source that cannot check user stacks still knows that a kernel thread has none. */
static bool knows_completeness(const struct summary_totals *totals)
{
	return !totals->by_end[STACK_UNCHECKED] || totals->by_end[STACK_ROOT];
}

static bool knows_losses(const struct summary_totals *totals)
{
	return totals->methods != 1U << METHOD_FOLDED;
}

static struct cell count_if(bool is_known, uint64_t count)
{
	return is_known ? COUNT_CELL(count) : NULL_CELL;
}

/* Never rounds to all or to nothing. */
static const char *format_share(struct report *report, uint64_t part, uint64_t whole)
{
	double percent = 100.0 * (double)part / (double)whole;

	if (part == 0 || part == whole)
		return part ? "100%" : "0%";
	return percent < 0.05 ? "<0.1%" : report_format(report, "%.1f%%", MIN(percent, 99.9));
}

static const char *event_name(const struct selection *selection)
{
	return profile_string(selection->profile, selection_event(selection)->name);
}

static void add_list(struct report *report, const char *opening, const char **items,
		     const char *closing)
{
	AUTO_FREE char *list = words_join(items, arrlenu(items), ", ");

	if (items)
		report_add_headline(report, "%s%s%s", opening, list, closing);
}

static void add_first_line(const struct selection *selection, const struct summary_totals *totals,
			   struct report *report)
{
	const char *event = strcmp(event_name(selection), "samples") ? event_name(selection) : "";
	AUTO_ARRAY const char **items = NULL;

	if (totals->duration_ns)
		arrput(items, view_format_duration(report, totals->duration_ns));
	arrput(items,
	       report_format(report, "%s sample%s%s%s", view_format_count(report, totals->samples),
			     text_plural(totals->samples), *event ? " of " : "", event));
	if (totals->samples && knows_completeness(totals))
		arrput(items,
		       report_format(report, "%s complete stacks",
				     format_share(report, totals->complete, totals->samples)));
	if (knows_losses(totals))
		arrput(items,
		       report_format(report, "%s lost", view_format_count(report, totals->lost)));
	add_list(report, "", items, "");
}

static void add_fields(const struct selection *selection, const struct summary_totals *totals,
		       struct report *report)
{
	const char *method = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (totals->methods & 1U << i)
			method = method ? "mixed" : methods[i].key;
	}
	report_add_field(report, "event", text_cell(event_name(selection)));
	report_add_field(report, "samples", COUNT_CELL(totals->samples));
	report_add_field(report, "period", COUNT_CELL(selection->total.period));
	report_add_field(report, "lost", count_if(knows_losses(totals), totals->lost));
	report_add_field(report, "complete_stacks",
			 count_if(knows_completeness(totals), totals->complete));
	report_add_field(report, "unwound_in_kernel",
			 count_if(totals->methods & 1U << METHOD_BPF, totals->unwound_in_kernel));
	report_add_field(report, "duration_ns", count_if(totals->duration_ns, totals->duration_ns));
	report_add_field(report, "method", text_cell(method));
}

static const struct column reason_columns[] = { { "reason", NULL, 0 }, { "samples", NULL, 0 } };

static void add_stack_ends(const struct summary_totals *totals, struct report *report)
{
	struct table *table = report_add_table(report, "stack_ends", NULL, reason_columns,
					       ARRAY_SIZE(reason_columns));
	AUTO_ARRAY const char **causes = NULL;

	for (int end = 0; end < STACK_END_COUNT; end++) {
		uint64_t count = totals->by_end[end];

		if (!count)
			continue;
		table_add_row(table,
			      (struct cell[]){ text_cell(stack_ends[end].key), COUNT_CELL(count) });
		if (stack_is_cut(end))
			arrput(causes, report_format(report, "%s %s",
						     format_share(report, count, totals->samples),
						     stack_ends[end].cause));
	}
	add_list(report, "Cut stacks: ", causes, "");
}

static void add_losses(const struct profile *profile, struct report *report)
{
	struct table *table = report_add_table(report, "losses", NULL, reason_columns,
					       ARRAY_SIZE(reason_columns));

	array_for_each(loss, profile->losses) {
		const char *reason = profile_string(profile, loss->reason);

		table_add_row(table, (struct cell[]){ text_cell(reason), COUNT_CELL(loss->count) });
		report_add_headline(report, "%s lost: %s", view_format_count(report, loss->count),
				    reason);
	}
}

static void add_events(const struct selection *selection, struct report *report)
{
	static const struct column columns[] = { { "name", NULL, 0 },
						 { "samples", NULL, 0 },
						 { "period", NULL, 0 } };
	const struct profile *profile = selection->profile;
	struct table *table =
		report_add_table(report, "events", NULL, columns, ARRAY_SIZE(columns));
	AUTO_FREE struct weight *weights = xcalloc(arrlenu(profile->events), sizeof(*weights));
	AUTO_ARRAY const char **others = NULL;

	array_for_each(sample, profile->samples)
		weight_add(&weights[sample->event], sample);
	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		const char *name = profile_string(profile, profile->events[i].name);
		bool is_shown = i == selection->event ||
				(selection->off_cpu && i == selection->off_cpu->event);

		table_add_row(table,
			      (struct cell[]){ text_cell(name), COUNT_CELL(weights[i].samples),
					       COUNT_CELL(weights[i].period) });
		if (!is_shown && weights[i].samples)
			arrput(others,
			       report_format(report, "%s (%s)", name,
					     view_format_count(report, weights[i].samples)));
	}
	add_list(report, "Other events, for -e: ", others, "");
}

static void add_blocked_time(const struct selection *selection, struct report *report)
{
	uint64_t blocked_ns = selection->off_cpu->total.period;
	uint64_t cpu_ns;
	bool has_share =
		thread_time_on_cpu(selection, selection->total, &cpu_ns) && cpu_ns + blocked_ns;
	const char *blocked = view_format_duration(report, blocked_ns);

	report_add_field(report, "off_cpu_ns", COUNT_CELL(blocked_ns));
	report_add_field(report, "off_cpu_percent",
			 has_share ? NUMBER_CELL(thread_time_blocked_percent(cpu_ns, blocked_ns))
				   : NULL_CELL);
	if (has_share)
		report_add_headline(
			report,
			"Threads were blocked for %s, %s of their time, and on a CPU for %s",
			blocked, format_share(report, blocked_ns, cpu_ns + blocked_ns),
			view_format_duration(report, cpu_ns));
	else
		report_add_headline(report, "Threads were blocked for %s", blocked);
}

static void add_filter_line(const struct selection *selection, struct report *report)
{
	uint64_t kept = selection->total.samples, all = selection->unfiltered_samples;

	if (kept != all)
		report_add_headline(report, "The filters keep %s of %s samples%s",
				    kept ? format_share(report, kept, all) : "none",
				    view_format_count(report, all),
				    kept ? "; shares are of those kept" : "");
}

void view_summary(const struct selection *selection, struct report *report)
{
	const struct profile *profile = selection->profile;
	struct summary_totals totals = add_up(selection);

	add_fields(selection, &totals, report);
	add_first_line(selection, &totals, report);
	add_filter_line(selection, report);
	if (selection->off_cpu)
		add_blocked_time(selection, report);
	add_stack_ends(&totals, report);
	add_losses(profile, report);
	add_events(selection, report);
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if ((totals.methods & 1U << i) && methods[i].headline)
			report_add_headline(report, "%s", methods[i].headline);
	}
	array_for_each(fact, profile->facts) {
		if (!fact->name)
			report_add_note(report, "%s", profile_string(profile, fact->value));
	}
}
