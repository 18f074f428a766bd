#include "analysis/sort_keys.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/view_parts.h"
#include "analysis/words.h"

static struct cell string_cell(const struct profile *profile, uint32_t string)
{
	return text_cell(profile_string(profile, string));
}

static struct key_value plain_value(struct cell cell)
{
	return (struct key_value){ .label = cell.kind == CELL_NULL ? text_cell(UNKNOWN_NAME) : cell,
				   .members = { cell } };
}

static struct key_value comm_value(const struct profile *profile, uint32_t row,
				   struct report *report UNUSED)
{
	return plain_value(string_cell(profile, profile->threads[row].comm));
}

static struct key_value pid_value(const struct profile *profile, uint32_t row,
				  struct report *report UNUSED)
{
	return plain_value(id_cell(profile->threads[row].pid));
}

static struct key_value tid_value(const struct profile *profile, uint32_t row,
				  struct report *report UNUSED)
{
	return plain_value(id_cell(profile->threads[row].tid));
}

static struct key_value cpu_value(const struct profile *profile UNUSED, uint32_t row,
				  struct report *report UNUSED)
{
	return plain_value(id_cell(row));
}

static struct key_value object_value(const struct profile *profile, uint32_t row,
				     struct report *report UNUSED)
{
	return plain_value(text_cell(function_object_name(profile, profile->frames[row].function)));
}

static struct key_value function_value(const struct profile *profile, uint32_t row,
				       struct report *report UNUSED)
{
	return plain_value(text_cell(function_name(profile, profile->frames[row].function)));
}

static struct key_value file_value(const struct profile *profile, uint32_t row,
				   struct report *report UNUSED)
{
	return plain_value(string_cell(profile, profile->frames[row].file));
}

static struct key_value line_value(const struct profile *profile, uint32_t row,
				   struct report *report)
{
	const struct frame *frame = &profile->frames[row];
	struct key_value value = plain_value(string_cell(profile, frame->file));

	if (frame->line) {
		value.label = text_cell(
			report_format(report, "%s:%" PRIu32, value.label.text, frame->line));
		value.members[1] = COUNT_CELL(frame->line);
	}
	return value;
}

/* With the place of its declaration, if another type has the same name. */
static const char *type_label(const struct profile *profile, uint32_t id, struct report *report)
{
	const struct data_type *type = &profile->data_types[id];
	const char *name = profile_string(profile, type->name);

	array_for_each(other, profile->data_types) {
		if (other != type && other->name == type->name && type->declared_at)
			return report_format(report, "%s [%s]", name,
					     basename(profile_string(profile, type->declared_at)));
	}
	return name;
}

static bool may_touch_data(const struct profile *profile, uint32_t row)
{
	return row != NO_ID && profile->accesses[row].outcome != DATA_NONE;
}

static struct key_value no_access_value(void)
{
	return (struct key_value){ .label = text_cell("[no data access]") };
}

static struct key_value type_value(const struct profile *profile, uint32_t row,
				   struct report *report)
{
	if (!may_touch_data(profile, row))
		return no_access_value();

	uint32_t id = profile->accesses[row].type;
	if (id == NO_ID)
		return plain_value(NULL_CELL);
	return (struct key_value){
		.label = text_cell(type_label(profile, id, report)),
		.members = { string_cell(profile, profile->data_types[id].name),
			     string_cell(profile, profile->data_types[id].declared_at) },
		.identity = id,
	};
}

static struct key_value variable_value(const struct profile *profile, uint32_t row,
				       struct report *report UNUSED)
{
	if (!may_touch_data(profile, row))
		return no_access_value();

	const struct access *access = &profile->accesses[row];
	if (!access->variable && access->type != NO_ID)
		return (struct key_value){ .label = text_cell("[not a global]") };
	return plain_value(string_cell(profile, access->variable));
}

static bool has_type(const struct profile *profile, uint32_t row)
{
	return row != NO_ID && profile->accesses[row].type != NO_ID;
}

/* Each global has rows of its own, apart from the other data of its type. */
static void add_variable(const struct profile *profile, uint32_t row, struct report *report,
			 struct key_value *value)
{
	if (row == NO_ID || !profile->accesses[row].variable)
		return;
	value->members[2] = string_cell(profile, profile->accesses[row].variable);
	value->label = text_cell(
		report_format(report, "%s in %s", value->label.text, value->members[2].text));
}

static struct key_value typeoff_value(const struct profile *profile, uint32_t row,
				      struct report *report)
{
	struct key_value value = type_value(profile, row, report);

	if (has_type(profile, row)) {
		const struct access *access = &profile->accesses[row];
		const char *label = value.label.text;

		if (access->offset || access->field)
			label = report_format(report, "%s +%" PRIu32, label, access->offset);
		if (access->field)
			label = report_format(report, "%s (%s)", label,
					      profile_string(profile, access->field));
		value.label = text_cell(label);
		value.members[3] = COUNT_CELL(access->offset);
		value.members[4] = string_cell(profile, access->field);
	}
	add_variable(profile, row, report, &value);
	return value;
}

static struct key_value cacheline_value(const struct profile *profile, uint32_t row,
					struct report *report)
{
	struct key_value value = type_value(profile, row, report);

	/* In what no source declares, such as "[whole page]", the place is not known. */
	if (has_type(profile, row) && value.label.text[0] != '[') {
		uint32_t line = profile->accesses[row].offset / CACHE_LINE_BYTES;

		value.label = text_cell(
			report_format(report, "%s line %" PRIu32, value.label.text, line));
		value.members[3] = COUNT_CELL(line);
	}
	add_variable(profile, row, report, &value);
	return value;
}

static const struct sort_key sort_keys[] = {
	{ "comm", "Command", COLUMN_SHRINK, SOURCE_THREAD, { "comm" }, comm_value },
	{ "pid", "PID", 0, SOURCE_THREAD, { "pid" }, pid_value },
	{ "tid", "TID", 0, SOURCE_THREAD, { "tid" }, tid_value },
	{ "cpu", "CPU", 0, SOURCE_CPU, { "cpu" }, cpu_value },
	{ "object", "Object", COLUMN_SHRINK, SOURCE_FRAME, { "object" }, object_value },
	{ "function", "Function", COLUMN_SHRINK, SOURCE_FRAME, { "function" }, function_value },
	{ "file", "File", COLUMN_SHRINK, SOURCE_FRAME, { "file" }, file_value },
	{ "line", "Line", COLUMN_SHRINK, SOURCE_FRAME, { "file", "line" }, line_value },
	{ "type", "Type", COLUMN_SHRINK, SOURCE_ACCESS, { "type", "declared_at" }, type_value },
	{ "typeoff",
	  "Member",
	  COLUMN_SHRINK,
	  SOURCE_ACCESS,
	  { "type", "declared_at", "variable", "offset", "field" },
	  typeoff_value },
	{ "variable", "Variable", COLUMN_SHRINK, SOURCE_ACCESS, { "variable" }, variable_value },
	{ "cacheline",
	  "Cache line",
	  COLUMN_SHRINK,
	  SOURCE_ACCESS,
	  { "type", "declared_at", "variable", "cacheline" },
	  cacheline_value },
};

const struct sort_key *sort_key_named(const char *name)
{
	static const char *const perf_names[][2] = {
		{ "dso", "object" },   { "sym", "function" }, { "symbol", "function" },
		{ "srcfile", "file" }, { "srcline", "line" }, { "typecln", "cacheline" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(perf_names); i++) {
		if (strcmp(name, perf_names[i][0]) == 0)
			name = perf_names[i][1];
	}
	for (size_t i = 0; i < ARRAY_SIZE(sort_keys); i++) {
		if (strcmp(name, sort_keys[i].name) == 0)
			return &sort_keys[i];
	}
	return NULL;
}

static int refuse_key(const char *name, struct error *err)
{
	const char *names[ARRAY_SIZE(sort_keys)];

	for (size_t i = 0; i < ARRAY_SIZE(sort_keys); i++)
		names[i] = sort_keys[i].name;
	AUTO_FREE char *list = words_join(names, ARRAY_SIZE(names), ", ");
	return error_set(err, "unknown sort key '%s'; the keys are %s", name, list);
}

int sort_keys_parse(const char *list, const struct sort_key ***out, struct error *err)
{
	AUTO_WORDS char **names = words_split(list);
	AUTO_ARRAY const struct sort_key **keys = NULL;
	bool is_taken[ARRAY_SIZE(sort_keys)] = { false };

	if (!names)
		return refuse_key("", err);
	array_for_each(name, names) {
		const struct sort_key *key = sort_key_named(*name);

		if (!key)
			return refuse_key(*name, err);
		if (!is_taken[key - sort_keys])
			arrput(keys, key);
		is_taken[key - sort_keys] = true;
	}
	*out = TAKE(keys);
	return 0;
}

int view_check_sort_keys(const char *keys, struct error *err)
{
	AUTO_ARRAY const struct sort_key **parsed = NULL;

	return keys ? sort_keys_parse(keys, &parsed, err) : 0;
}

static bool has_key(const char *keys, bool (*is_wanted)(const struct sort_key *key))
{
	AUTO_WORDS char **names = words_split(keys);

	array_for_each(name, names) {
		const struct sort_key *key = sort_key_named(*name);

		if (key && is_wanted(key))
			return true;
	}
	return false;
}

static bool needs_types(const struct sort_key *key)
{
	return key->source == SOURCE_ACCESS;
}

static bool needs_names(const struct sort_key *key)
{
	return key->source == SOURCE_FRAME && key->value != object_value;
}

static bool needs_lines(const struct sort_key *key)
{
	return key->value == file_value || key->value == line_value;
}

bool view_sort_keys_need_types(const char *keys)
{
	return has_key(keys, needs_types);
}

bool view_sort_keys_need_names(const char *keys)
{
	return has_key(keys, needs_names);
}

bool view_sort_keys_need_lines(const char *keys)
{
	return has_key(keys, needs_lines);
}

size_t key_source_size(const struct profile *profile, enum key_source source)
{
	const size_t sizes[] = {
		[SOURCE_THREAD] = arrlenu(profile->threads),
		[SOURCE_CPU] = NO_CPU,
		[SOURCE_FRAME] = arrlenu(profile->frames),
		[SOURCE_ACCESS] = arrlenu(profile->accesses),
	};

	return sizes[source];
}

uint32_t key_source_row(const struct profile *profile, enum key_source source,
			const struct sample *sample)
{
	switch (source) {
	case SOURCE_THREAD:
		return sample->thread;
	case SOURCE_CPU:
		return sample->cpu == NO_CPU ? NO_ID : sample->cpu;
	case SOURCE_FRAME:
		return profile->locations[profile->stacks[sample->stack].location].frame;
	case SOURCE_ACCESS:
		break;
	}
	return sample->access;
}
