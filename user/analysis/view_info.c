/* How, where and when a profile was recorded. */
#include "analysis/view_parts.h"

#include <inttypes.h>

#include "base/clock.h"

enum {
	OBJECT_ROWS = 20
};

static void add_fact(struct table *table, const char *name, const char *value)
{
	if (value && *value)
		table_add_row(table, (struct cell[]){ text_cell(name), text_cell(value) });
}

static const char *format_date(struct report *report, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct tm parts;
	char text[64];

	strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S UTC", gmtime_r(&seconds, &parts));
	return report_format(report, "%s", text);
}

static void add_run(const struct profile *profile, const struct run *run, struct report *report,
		    struct table *table)
{
	static const char *const methods[] = {
		[METHOD_BPF] = "BPF",
		[METHOD_STACK_COPY] = "perf events with stack copies",
		[METHOD_PERF_DATA] = "perf",
		[METHOD_FOLDED] = "another tool, as folded stacks",
	};
	static const char *const branch_sources[] = {
		[BRANCH_SOURCE_NONE] = "none",
		[BRANCH_SOURCE_HARDWARE] = "hardware",
		[BRANCH_SOURCE_EMULATED] = "emulated",
	};

	add_fact(table, "command", profile_string(profile, run->command));
	if (run->started_unix_ns)
		add_fact(table, "started", format_date(report, run->started_unix_ns));
	if (run->duration_ns)
		add_fact(table, "duration",
			 report_format(report, "%s%s",
				       view_format_duration(report, run->duration_ns),
				       run->ran_to_end ? ", to the command's end" : ""));
	add_fact(table, "recorded with", methods[run->method]);
	add_fact(table, "branch records", branch_sources[run->branch_source]);
}

static const char *describe_event(const struct profile *profile, const struct profile_event *event,
				  struct report *report)
{
	const char *name = profile_string(profile, event->name);

	if (event->frequency_hz)
		return report_format(report, "%s at %" PRIu64 " Hz", name, event->frequency_hz);
	if (event->period > 1)
		return report_format(report, "%s, one sample in %" PRIu64, name, event->period);
	return name;
}

static void add_facts(const struct profile *profile, struct report *report)
{
	static const struct column columns[] = { { "name", "", COLUMN_DIM }, { "value", "", 0 } };
	struct table *table =
		report_add_table(report, "rows", "Recording", columns, ARRAY_SIZE(columns));

	array_for_each(run, profile->runs) {
		if (arrlenu(profile->runs) > 1)
			add_fact(table, "run",
				 report_format(report, "%td of %zu", run - profile->runs + 1,
					       arrlenu(profile->runs)));
		add_run(profile, run, report, table);
	}
	array_for_each(event, profile->events)
		add_fact(table, "event", describe_event(profile, event, report));
	array_for_each(fact, profile->facts) {
		if (fact->name)
			add_fact(table, profile_string(profile, fact->name),
				 profile_string(profile, fact->value));
	}
}

struct object_share {
	struct weight weight;
	const struct profile_object *object;
};

static int compare_uses(const void *a, const void *b)
{
	const struct object_share *x = a, *y = b;

	return weight_compare(x->weight, y->weight) ?: COMPARE(x->object, y->object);
}

static struct object_share *object_uses(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct object_share *uses = NULL;

	array_for_each(object, profile->objects)
		arrput(uses, (struct object_share){ .object = object });
	if (!uses)
		return NULL;
	array_for_each(index, selection->samples) {
		const struct sample *sample = &profile->samples[*index];

		weight_add(&uses[profile->locations[profile->stacks[sample->stack].location].object]
				    .weight,
			   sample);
	}
	array_sort(uses, compare_uses);
	return uses;
}

static void add_objects(const struct selection *selection, const struct view_options *options,
			struct report *report)
{
	static const struct column columns[] = {
		{ "samples", "Samples", 0 },
		{ "object", NULL, 0 },
		{ "path", "Path", COLUMN_SHRINK },
		{ "build_id", "Build id",
		  COLUMN_SHRINK | COLUMN_DIM | COLUMN_CODE | COLUMN_BLANK_NULL },
		{ NULL, "", COLUMN_BLANK_NULL },
		{ "missing", NULL, 0 },
	};
	const struct profile *profile = selection->profile;
	struct table *table =
		report_add_table(report, "objects", "Objects", columns, ARRAY_SIZE(columns));
	AUTO_ARRAY struct object_share *uses = object_uses(selection);
	size_t count = MIN(arrlenu(uses), view_row_limit(options, OBJECT_ROWS));

	for (size_t i = 0; i < count; i++) {
		const struct profile_object *object = uses[i].object;

		table_add_row(table, (struct cell[]){
					     COUNT_CELL(uses[i].weight.samples),
					     text_cell(profile_string(profile, object->name)),
					     text_cell(profile_string(profile, object->path)),
					     text_cell(profile_string(profile, object->build_id)),
					     text_cell(object->is_missing ? "missing" : NULL),
					     FLAG_CELL(object->is_missing),
				     });
	}
	table->rows_cut = arrlenu(uses) - count;
}

int view_info(const struct selection *selection, const struct view_options *options,
	      struct report *report, struct error *err UNUSED)
{
	add_facts(selection->profile, report);
	add_objects(selection, options, report);
	return 0;
}
