/* --types: the data that samples touched, how much of it was resolved, and why the rest was not. */
#include <inttypes.h>
#include <string.h>

#include "analysis/sort_keys.h"
#include "analysis/type_layout.h"
#include "base/text.h"
#include "binary/dwarf/debug_package.h"
#include "symbolize/access.h"

enum {
	TYPE_ROWS = 10,
	MEMBER_ROWS = 25,
	ADVISED_OBJECTS = 3,
};

static const struct {
	const char *key, *text;
} reasons[DATA_OUTCOME_COUNT] = {
	[DATA_NO_DEBUG_INFO] = { "no_debug_info", "no debug information for the code" },
	[DATA_UNTYPED_POINTER] = { "untyped_pointer", "a pointer whose type is not recorded" },
	[DATA_OUTSIDE_TYPE] = { "outside_type", "outside the pointer's type, as after a cast" },
	[DATA_UNKNOWN_INDEX] = { "unknown_index", "an index that fits no array" },
	[DATA_TEMPORARY] = { "temporary", "a stack slot that is no variable's" },
	[DATA_UNNAMED] = { "unnamed", "static data that is not described, such as a constant" },
	[DATA_SEVERAL] = { "several", "paths with different accesses join at the sample" },
	[DATA_UNREAD] = { "unread", "a memory sample in code that is not at hand" },
	[DATA_PERHAPS] = { "perhaps", "perhaps no access: paths join at the sample" },
	[DATA_NO_CODE] = { "no_code", "code that cannot be read or decoded" },
	[DATA_NO_BINARY] = { "no_binary", "the binary is missing, or has changed" },
	[DATA_NONE] = { "no_access", "no data access" },
};

struct type_group {
	const struct key_value *value;
	struct data_heat heat;
	uint32_t order; /* of first appearance */
};

/* One way to rank the data. */
struct ranking {
	const char *sort_key, *table_key, *title;
	size_t rows_for_people;
};

static int compare_groups(const void *a, const void *b)
{
	const struct type_group *x = a, *y = b;

	return weight_compare(x->heat.weight, y->heat.weight) ?:
		       strcmp(x->value->label.text ?: "", y->value->label.text ?: "") ?:
		       COMPARE(x->order, y->order);
}

static struct type_group *group_accesses(const struct view_part *part,
					 const struct data_heat *heats, const struct sort_key *key,
					 struct intern *values)
{
	const struct profile *profile = part->selection->profile;
	struct type_group *groups = NULL;

	for (uint32_t row = 0; row < arrlenu(profile->accesses); row++) {
		if (!heats[row].weight.samples || !data_was_touched(profile->accesses[row].outcome))
			continue;

		struct key_value value = key->value(profile, row, part->report);
		uint32_t id = intern_bytes(values, &value, sizeof(value));
		if (id == arrlenu(groups))
			arrput(groups, ((struct type_group){ (const void *)intern_get(values, id),
							     .order = id }));
		data_heat_merge(&groups[id].heat, &heats[row]);
	}
	array_sort(groups, compare_groups);
	return groups;
}

static void add_ranking(const struct view_part *part, const struct data_heat *heats,
			const struct ranking *ranking)
{
	const struct sort_key *key = sort_key_named(ranking->sort_key);
	AUTO(intern) *values = intern_new();
	AUTO_ARRAY struct type_group *groups = group_accesses(part, heats, key, values);
	struct column columns[HEAT_CELL_COUNT + 1 + KEY_MAX_MEMBERS];
	size_t count = HEAT_CELL_COUNT;

	data_heat_columns(part->selection, columns);
	columns[count++] = (struct column){ NULL, key->title, key->flags };
	for (size_t i = 0; i < KEY_MAX_MEMBERS && key->members[i]; i++)
		columns[count++] = (struct column){ .key = key->members[i] };

	struct table *table =
		report_add_table(part->report, ranking->table_key, ranking->title, columns, count);
	array_for_each(group, groups) {
		struct cell cells[ARRAY_SIZE(columns)];

		if (arrlenu(table->rows) ==
			    view_row_limit(part->options, ranking->rows_for_people) ||
		    group->heat.weight.period < part_min_period(part, 0))
			break;
		data_heat_cells(part->selection, &group->heat, part->report, cells);
		cells[HEAT_CELL_COUNT] = group->value->label;
		memcpy(&cells[HEAT_CELL_COUNT + 1], group->value->members,
		       sizeof(group->value->members));
		table_add_row(table, cells);
	}
	table->rows_cut = arrlenu(groups) - arrlenu(table->rows);
}

static void sum_outcomes(const struct selection *selection,
			 struct weight by_outcome[DATA_OUTCOME_COUNT])
{
	const struct profile *profile = selection->profile;

	array_for_each(index, selection->samples) {
		const struct sample *sample = &profile->samples[*index];

		weight_add(&by_outcome[sample->access == NO_ID
					       ? DATA_NONE
					       : profile->accesses[sample->access].outcome],
			   sample);
	}
}

static void add_totals(const struct view_part *part, const struct weight *by_outcome)
{
	uint64_t touched = 0, resolved = by_outcome[DATA_RESOLVED].samples;

	for (enum data_outcome outcome = 0; data_was_touched(outcome); outcome++)
		touched += by_outcome[outcome].samples;
	report_add_field(part->report, "memory_samples", COUNT_CELL(touched));
	report_add_field(part->report, "resolved_samples", COUNT_CELL(resolved));
	if (touched)
		report_add_headline(part->report,
				    "%s sample%s touched memory; %.1f%% of those resolved",
				    view_format_count(part->report, touched), text_plural(touched),
				    100.0 * resolved / touched);
	else
		report_add_headline(part->report, "No sample is known to have touched memory");
}

static void add_reasons(const struct view_part *part, const struct weight *by_outcome)
{
	static const struct column columns[] = {
		{ "percent", "Share", SHARE_FLAGS },
		{ "samples", "Samples", 0 },
		{ "reason", NULL, 0 },
		{ NULL, "Reason", COLUMN_SHRINK | COLUMN_CODE },
	};
	struct table *table = report_add_table(part->report, "unresolved", "Samples without a type",
					       columns, ARRAY_SIZE(columns));

	for (size_t outcome = DATA_RESOLVED + 1; outcome < DATA_OUTCOME_COUNT; outcome++) {
		struct cell cells[] = { part_share(part, by_outcome[outcome]),
					COUNT_CELL(by_outcome[outcome].samples),
					text_cell(reasons[outcome].key),
					text_cell(reasons[outcome].text) };

		if (by_outcome[outcome].samples)
			table_add_row(table, cells)->tone =
				data_was_touched(outcome) ? TONE_PLAIN : TONE_DIM;
	}
}

/* What an object lacks, and what that cost. */
struct lack {
	const struct profile_object *object;
	struct weight weight;
	enum data_outcome outcome;
	bool is_partial; /* other samples in it had what they needed */
};

static int compare_lacks(const void *a, const void *b)
{
	const struct lack *x = a, *y = b;

	return weight_compare(x->weight, y->weight) ?: COMPARE(x->object, y->object);
}

static char *advice_for(const struct profile *profile, const struct lack *lack)
{
	bool is_kernel = lack->object->kind == OBJECT_KERNEL;

	if (lack->object->is_missing)
		return NULL; /* the summary says so */
	if (is_kernel && lack->outcome == DATA_NO_DEBUG_INFO)
		return xstrdup("has no BTF; it needs CONFIG_DEBUG_INFO_BTF=y");
	if (is_kernel)
		return xstrdup(
			"can be read only by root, and only while it runs; record with --types");
	if (lack->outcome == DATA_NO_BINARY)
		return xstrdup(
			"is missing or has changed; record with --types, which saves the types");
	if (lack->outcome != DATA_NO_DEBUG_INFO || lack->object->kind != OBJECT_FILE ||
	    strcmp(profile_string(profile, lack->object->path), VDSO_PATH) == 0)
		return NULL;

	AUTO_FREE char *remedy = debug_package_advice(profile_string(profile, lack->object->path));
	return xasprintf("has no debug information; %s", remedy);
}

/* Debug information gives assembly lines and nothing else, and no package would add to that. */
static bool is_assembly(const struct profile *profile, const struct access *access)
{
	return access->outcome == DATA_NO_DEBUG_INFO &&
	       profile->frames[profile->locations[access->instruction].frame].line;
}

static void add_advice(const struct view_part *part, const struct data_heat *heats)
{
	const struct profile *profile = part->selection->profile;
	AUTO_ARRAY struct lack *lacks = NULL;

	array_for_each(object, profile->objects)
		arrput(lacks, ((struct lack){ .object = object }));
	for (size_t i = 0; lacks && i < arrlenu(profile->accesses); i++) {
		const struct access *access = &profile->accesses[i];
		struct lack *lack = &lacks[profile->locations[access->instruction].object];

		if (access->outcome == DATA_NO_DEBUG_INFO || access->outcome == DATA_NO_CODE ||
		    access->outcome == DATA_NO_BINARY || access->outcome == DATA_UNREAD) {
			weight_merge(&lack->weight, heats[i].weight);
			lack->outcome = heats[i].weight.samples ? access->outcome : lack->outcome;
		}
		lack->is_partial |= access_shows_debug_info(access) || is_assembly(profile, access);
	}
	array_sort(lacks, compare_lacks);
	for (size_t i = 0; i < MIN(arrlenu(lacks), ADVISED_OBJECTS); i++) {
		double percent = selection_percent(part->selection, lacks[i].weight.period);
		AUTO_FREE char *advice = percent >= 1 && !lacks[i].is_partial
						 ? advice_for(profile, &lacks[i])
						 : NULL;

		if (advice)
			report_add_note(part->report, "%s (%.1f%% of samples) %s.",
					profile_string(profile, lacks[i].object->name), percent,
					advice);
	}
}

static int add_tables(const struct view_part *part, const struct data_heat *heats,
		      struct error *err)
{
	static const struct ranking types = { "type", "types", "Types", TYPE_ROWS };
	static const struct ranking members = { "typeoff", "rows", "Members and variables",
						MEMBER_ROWS };
	struct view_options options = *part->options;

	if (options.subject)
		return type_layout_add(part->selection, heats, options.subject, part->report, err);
	if (options.sort_keys || options.hierarchy) {
		options.sort_keys = options.sort_keys ?: "type,typeoff";
		return view_sorted(part->selection, &options, part->report, err);
	}
	add_ranking(part, heats, &types);
	add_ranking(part, heats, &members);
	return 0;
}

int view_types(const struct selection *selection, const struct view_options *options,
	       struct report *report, struct error *err)
{
	struct view_part part = { selection, options, report, false };
	AUTO_FREE struct data_heat *heats = data_heat_of_accesses(selection);
	struct weight by_outcome[DATA_OUTCOME_COUNT] = { 0 };

	sum_outcomes(selection, by_outcome);
	add_totals(&part, by_outcome);
	if (add_tables(&part, heats, err) < 0)
		return -1;
	if (!options->subject)
		add_reasons(&part, by_outcome);
	add_advice(&part, heats);
	return 0;
}
