#include "tests/support/profile_fixture.h"

#include <assert.h>
#include <elf.h>
#include <string.h>

#include "base/clock.h"
#include "output/text.h"

enum {
	FRAME_BYTES = 16
};

/* Cuts " NAME=VALUE" out of the line, and copies the value; NULL if it is not there. */
static char *take_setting(char *line, const char *name)
{
	AUTO_FREE char *opening = xasprintf(" %s=", name);
	char *start = strstr(line, opening);

	if (!start)
		return NULL;
	char *end = strchrnul(start + 1, ' ');
	char *value =
		xasprintf("%.*s", (int)(end - start - strlen(opening)), start + strlen(opening));
	memmove(start, end, strlen(end) + 1);
	return value;
}

static uint64_t take_number(char *line, const char *name, uint64_t otherwise)
{
	AUTO_FREE char *value = take_setting(line, name);

	return value ? strtoull(value, NULL, 0) : otherwise;
}

static uint32_t take_event(struct profile *profile, char *line)
{
	AUTO_FREE char *given = take_setting(line, "event");
	const char *name = given ?: "cpu-clock";
	struct profile_event event = { .name = profile_add_string(profile, name) };

	for (size_t i = 0; i < arrlenu(profile->events); i++) {
		if (profile->events[i].name == event.name)
			return i;
	}
	if (strcmp(name, "off-cpu") == 0)
		event.flags = EVENT_OFF_CPU | EVENT_COUNTS_NS;
	else if (strcmp(name, "cpu-clock") == 0)
		event.flags = EVENT_COUNTS_NS;
	arrput(profile->events, event);
	return arrlenu(profile->events) - 1;
}

static uint32_t add_object(struct profile *profile, const char *name)
{
	AUTO_FREE char *path = xasprintf("/bin/%s", name);
	struct profile_object object = { .name = profile_add_string(profile, name) };

	object.path = profile_add_string(profile, path);
	object.kind = strcmp(name, "kernel") == 0 ? OBJECT_KERNEL : OBJECT_FILE;
	return profile_add_object(profile, &object);
}

static uint32_t add_frame(struct profile *profile, char *text, uint32_t caller)
{
	char *place = text;
	char *name = strsep(&place, "@");
	const char *object = strchr(name, '`') ? strsep(&name, "`") : "app";
	struct function function = { .name = profile_add_string(profile, name) };
	struct frame frame = { .caller = caller };

	function.object = caller == NO_ID
				  ? add_object(profile, object)
				  : profile->functions[profile->frames[caller].function].object;
	frame.function = profile_add_function(profile, &function);
	frame.file = profile_add_string(profile, strsep(&place, ":"));
	frame.line = place ? strtoul(place, NULL, 10) : 0;
	return profile_add_frame(profile, &frame);
}

static uint32_t add_stack(struct profile *profile, char *frames)
{
	uint32_t stack = NO_ID;

	while (frames) {
		uint32_t frame = add_frame(profile, strsep(&frames, ";"), NO_ID);

		while (frames && *frames == '^')
			frame = add_frame(profile, strsep(&frames, ";") + 1, frame);

		struct location location = {
			.addr = (uint64_t)(frame + 1) * FRAME_BYTES,
			.object = profile->functions[profile->frames[frame].function].object,
			.frame = frame,
			.symbol_offset = NO_ID,
		};
		stack = profile_add_stack(profile, stack, profile_add_location(profile, &location));
	}
	return stack;
}

struct sample *fixture_add_sample(struct profile *profile, const char *line)
{
	AUTO_FREE char *copy = xstrdup(line);
	struct sample sample = { .access = NO_ID };
	struct thread thread = { .pid = take_number(copy, "pid", 100) };
	char *frames = copy;

	thread.tid = take_number(copy, "tid", thread.pid);
	sample.count = take_number(copy, "count", 1);
	sample.period = take_number(copy, "period", 1000 * sample.count);
	sample.time_ns = take_number(copy, "time", arrlenu(profile->samples) + 1) * NS_PER_MS;
	sample.cpu = take_number(copy, "cpu", 0);
	sample.end = take_number(copy, "end", STACK_ROOT);
	sample.event = take_event(profile, copy);
	thread.comm = profile_add_string(profile, strsep(&frames, ";"));
	assert(frames);
	sample.thread = profile_add_thread(profile, &thread);
	sample.stack = add_stack(profile, frames);
	arrput(profile->samples, sample);
	return &arrlast(profile->samples);
}

struct profile *fixture_profile(const char *description)
{
	struct profile *profile = profile_new();
	AUTO_FREE char *copy = xstrdup(description);
	struct run run = { .duration_ns = NS_PER_SECOND,
			   .machine = EM_X86_64,
			   .method = METHOD_BPF };

	arrput(profile->runs, run);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		if (*line)
			fixture_add_sample(profile, line);
	}
	return profile;
}

uint32_t fixture_function(const struct profile *profile, const char *name)
{
	for (size_t i = 0; i < arrlenu(profile->functions); i++) {
		if (strcmp(profile_string(profile, profile->functions[i].name), name) == 0)
			return i;
	}
	abort();
}

static void require(int result, const struct error *err)
{
	if (result < 0) {
		fprintf(stderr, "%s\n", err->message);
		abort();
	}
}

struct selection *fixture_select(const struct profile *profile, const struct filter *filter)
{
	struct selection *selection = NULL;
	struct error err;

	require(selection_new(profile, filter ?: &(struct filter){ 0 }, &selection, &err), &err);
	return selection;
}

struct report *fixture_view(const struct selection *selection, view_fn *view,
			    const struct view_options *options)
{
	struct report *report = report_new();
	struct error err;

	require(view(selection, options ?: &(struct view_options){ 0 }, report, &err), &err);
	return report;
}

/* Runs a call that writes to `out` and may fail in `err`, and yields what it wrote. */
#define WRITTEN_BY(call)                                                                           \
	({                                                                                         \
		char *text;                                                                        \
		size_t size;                                                                       \
		FILE *out = open_memstream(&text, &size);                                          \
		struct error err;                                                                  \
		require(call, &err);                                                               \
		fclose(out);                                                                       \
		text;                                                                              \
	})

char *fixture_render(const struct report *report, report_writer *write)
{
	return WRITTEN_BY(write(report, out, &err));
}

char *fixture_export(const struct selection *selection, selection_writer *write)
{
	return WRITTEN_BY(write(selection, out, &err));
}

char *fixture_text(const struct report *report, size_t width)
{
	struct text_style style = { .width = width, .glyphs = &ascii_glyphs };

	return WRITTEN_BY(text_write(report, &style, out, &err));
}

const struct table *fixture_table(const struct report *report, const char *key)
{
	array_for_each(table, report->tables) {
		if ((*table)->key && strcmp((*table)->key, key) == 0)
			return *table;
	}
	abort();
}

struct cell fixture_cell(const struct table *table, size_t row, const char *key)
{
	assert(row < arrlenu(table->rows));
	for (size_t i = 0; i < table->column_count; i++) {
		if (table->columns[i].key && strcmp(table->columns[i].key, key) == 0)
			return table_row_cells(table, row)[i];
	}
	abort();
}

struct cell fixture_field(const struct report *report, const char *key)
{
	array_for_each(field, report->fields) {
		if (strcmp(field->key, key) == 0)
			return field->value;
	}
	abort();
}
