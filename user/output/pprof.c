/*
 * pprof's gzipped protocol buffer. Messages that follow one another are read as one, so each row
 * goes out as a Profile of its own, and nothing the size of the output is ever held.
 */
#include "output/output.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "analysis/functions.h"
#include "pprof.pb-c.h"

enum {
	SAMPLES_VALUE,
	PERIOD_VALUE,
	BLOCKED_VALUE, /* only where blocked time was recorded beside the event */
	VALUE_COUNT,
};

/* The samples that one thread had on one stack. */
struct stack_row {
	int64_t values[VALUE_COUNT];
	const struct sample *sample; /* any of them */
};

struct pprof_object {
	uint64_t limit;	 /* just past the highest address written */
	uint64_t frames; /* how many of the stacks' frames it holds */
};

/* pprof's ids count from 1, and follow the profile's rows where there are such. */
struct pprof_encoder {
	const struct profile *profile;
	gzFile file;
	uint8_t *packed;
	struct intern *strings;
	struct idmap functions; /* by function and file, since pprof gives a function one file */
	bool *is_location_written;
	struct pprof_object *objects;
	size_t value_count;
};

static void emit(struct pprof_encoder *encoder, const Pprof__Profile *part)
{
	arrsetlen(encoder->packed, pprof__profile__get_packed_size(part));
	gzwrite(encoder->file, encoder->packed, pprof__profile__pack(part, encoder->packed));
}

#define EMIT_ROW(encoder, field, row)                                                              \
	do {                                                                                       \
		Pprof__Profile part = PPROF__PROFILE__INIT;                                        \
		__auto_type rows = (row);                                                          \
		part.n_##field = 1;                                                                \
		part.field = &rows;                                                                \
		emit(encoder, &part);                                                              \
	} while (0)

static int64_t text_id(struct pprof_encoder *encoder, const char *text)
{
	return intern_string(encoder->strings, text);
}

static int64_t string_id(struct pprof_encoder *encoder, uint32_t string)
{
	return text_id(encoder, profile_string(encoder->profile, string));
}

static uint64_t function_id(struct pprof_encoder *encoder, uint32_t function, uint32_t file)
{
	uint32_t *id = idmap_slot(&encoder->functions, idmap_pair(function, file));

	if (*id == NO_ID) {
		Pprof__Function row = PPROF__FUNCTION__INIT;

		row.id = *id = kh_size(&encoder->functions.table);
		row.name = text_id(encoder, function_name(encoder->profile, function));
		row.filename = string_id(encoder, file);
		EMIT_ROW(encoder, function, &row);
	}
	return *id;
}

static void emit_location(struct pprof_encoder *encoder, Pprof__Location row, Pprof__Line *lines,
			  size_t count)
{
	AUTO_FREE Pprof__Line **pointers = xcalloc(count, sizeof(Pprof__Line *));

	for (size_t i = 0; i < count; i++)
		pointers[i] = &lines[i];
	row.n_line = count;
	row.line = pointers;
	EMIT_ROW(encoder, location, &row);
}

static uint64_t location_id(struct pprof_encoder *encoder, uint32_t index)
{
	const struct profile *profile = encoder->profile;
	const struct location *location = &profile->locations[index];
	Pprof__Location row = PPROF__LOCATION__INIT;
	AUTO_ARRAY Pprof__Line *lines = NULL;

	row.id = index + 1;
	encoder->objects[location->object].frames++;
	if (TAKE_LEAVING(encoder->is_location_written[index], true))
		return row.id;
	for (uint32_t frame = location->frame; frame != NO_ID;
	     frame = profile->frames[frame].caller) {
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = function_id(encoder, profile->frames[frame].function,
					       profile->frames[frame].file);
		line.line = profile->frames[frame].line;
		arrput(lines, line);
	}
	row.mapping_id = location->object + 1;
	row.address = location->addr;
	emit_location(encoder, row, lines, arrlenu(lines));

	uint64_t *limit = &encoder->objects[location->object].limit;
	*limit = MAX(*limit, MIN(location->addr, UINT64_MAX - 1) + 1);
	return row.id;
}

/* The outermost frame of every cut stack. It comes after the profile's own locations. */
static uint64_t incomplete_id(struct pprof_encoder *encoder)
{
	size_t index = arrlenu(encoder->profile->locations);
	Pprof__Location row = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	row.id = index + 1;
	if (!TAKE_LEAVING(encoder->is_location_written[index], true)) {
		line.function_id = function_id(encoder, FUNCTION_INCOMPLETE, 0);
		emit_location(encoder, row, &line, 1);
	}
	return row.id;
}

static void add_label(struct pprof_encoder *encoder, Pprof__Sample *row, const char *key,
		      const char *value)
{
	if (!*value)
		return;
	Pprof__Label *label = row->label[row->n_label++];

	pprof__label__init(label);
	label->key = text_id(encoder, key);
	label->str = text_id(encoder, value);
}

/* As text, because pprof takes numeric labels for quantities, and scales them. */
static void add_id_label(struct pprof_encoder *encoder, Pprof__Sample *row, const char *key,
			 uint32_t id)
{
	char text[16] = "";

	if (id != NO_ID)
		snprintf(text, sizeof(text), "%" PRIu32, id);
	add_label(encoder, row, key, text);
}

static void emit_sample(struct pprof_encoder *encoder, struct stack_row *stack_row)
{
	const struct profile *profile = encoder->profile;
	const struct sample *sample = stack_row->sample;
	const struct thread *thread = &profile->threads[sample->thread];
	Pprof__Sample row = PPROF__SAMPLE__INIT;
	Pprof__Label labels[3], *label_pointers[] = { &labels[0], &labels[1], &labels[2] };
	AUTO_ARRAY uint64_t *locations = NULL;

	for (uint32_t stack = sample->stack; stack != NO_ID; stack = profile->stacks[stack].parent)
		arrput(locations, location_id(encoder, profile->stacks[stack].location));
	if (stack_is_cut(sample->end))
		arrput(locations, incomplete_id(encoder));
	row.n_location_id = arrlenu(locations);
	row.location_id = locations;
	row.n_value = encoder->value_count;
	row.value = stack_row->values;
	row.label = label_pointers;
	add_label(encoder, &row, "thread", profile_string(profile, thread->comm));
	add_id_label(encoder, &row, "pid", thread->pid);
	add_id_label(encoder, &row, "tid", thread->tid);
	EMIT_ROW(encoder, sample, &row);
}

static void emit_samples(struct pprof_encoder *encoder, const struct selection *selection,
			 bool is_beside_cpu)
{
	AUTO_ARRAY struct stack_row *rows = NULL;
	AUTO_IDMAP struct idmap known = { 0 };

	array_for_each(index, selection->samples) {
		const struct sample *sample = &encoder->profile->samples[*index];
		uint32_t *row = idmap_slot(
			&known,
			idmap_pair(sample->thread << 1 | stack_is_cut(sample->end), sample->stack));

		if (*row == NO_ID) {
			*row = arrlenu(rows);
			arrput(rows, (struct stack_row){ .sample = sample });
		}
		/* Unsigned, so that the sums of a damaged profile merely wrap. */
		uint64_t *values = (uint64_t *)rows[*row].values;
		values[SAMPLES_VALUE] += is_beside_cpu ? 0 : sample->count;
		values[is_beside_cpu ? BLOCKED_VALUE : PERIOD_VALUE] += sample->period;
	}
	array_for_each(row, rows)
		emit_sample(encoder, row);
}

/* Each starts at 0, so addresses stay object addresses. pprof must not try to name them again. */
static void emit_mapping(struct pprof_encoder *encoder, uint32_t object)
{
	Pprof__Mapping row = PPROF__MAPPING__INIT;

	row.id = object + 1;
	row.memory_limit = encoder->objects[object].limit;
	row.filename = string_id(encoder, encoder->profile->objects[object].path);
	row.build_id = string_id(encoder, encoder->profile->objects[object].build_id);
	row.has_functions = row.has_filenames = row.has_line_numbers = row.has_inline_frames = true;
	EMIT_ROW(encoder, mapping, &row);
}

/* pprof takes the first mapping for the main program, so the busiest program goes there. */
static void emit_mappings(struct pprof_encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	uint64_t most_frames = 0;
	uint32_t program = NO_ID;

	for (size_t i = 0; i < arrlenu(profile->objects); i++) {
		const char *name = profile_string(profile, profile->objects[i].name);

		if (*name != '[' && !strstr(name, ".so") &&
		    encoder->objects[i].frames > most_frames) {
			most_frames = encoder->objects[i].frames;
			program = i;
		}
	}
	if (program != NO_ID)
		emit_mapping(encoder, program);
	for (size_t i = 0; i < arrlenu(profile->objects); i++) {
		if (i != program && encoder->objects[i].frames)
			emit_mapping(encoder, i);
	}
}

static Pprof__ValueType emit_type(struct pprof_encoder *encoder, const char *name, bool is_time)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = text_id(encoder, name);
	type.unit = text_id(encoder, is_time ? "nanoseconds" : "count");
	EMIT_ROW(encoder, sample_type, &type);
	encoder->value_count++;
	return type;
}

static Pprof__ValueType emit_event_type(struct pprof_encoder *encoder,
					const struct selection *selection)
{
	const struct profile_event *event = selection_event(selection);
	const char *name = profile_string(encoder->profile, event->name);

	/* Folded input calls its event "samples", and pprof wants its types to differ. */
	return emit_type(encoder, *name && strcmp(name, "samples") != 0 ? name : "events",
			 event->flags & EVENT_COUNTS_NS);
}

static void emit_header(struct pprof_encoder *encoder, const struct selection *selection)
{
	Pprof__Profile header = PPROF__PROFILE__INIT;
	AUTO_ARRAY int64_t *comments = NULL;
	uint64_t duration_ns = 0;

	emit_type(encoder, "samples", false);
	Pprof__ValueType type = emit_event_type(encoder, selection);
	if (selection->off_cpu)
		emit_event_type(encoder, selection->off_cpu);

	array_for_each(run, encoder->profile->runs) {
		header.time_nanos = header.time_nanos ?: (int64_t)run->started_unix_ns;
		duration_ns += run->duration_ns;
		if (run->command)
			arrput(comments, string_id(encoder, run->command));
	}
	header.duration_nanos = (int64_t)duration_ns;
	header.period_type = &type;
	header.period = (int64_t)(selection->total.period / MAX(selection->total.samples, 1));
	header.default_sample_type = type.type;
	header.n_comment = arrlenu(comments);
	header.comment = comments;
	emit(encoder, &header);
}

static void emit_profile(const struct selection *selection, gzFile file)
{
	const struct profile *profile = selection->profile;
	AUTO(intern) *strings = intern_new();
	AUTO_FREE bool *is_written = xcalloc(arrlenu(profile->locations) + 1, sizeof(*is_written));
	AUTO_FREE struct pprof_object *objects =
		xcalloc(arrlenu(profile->objects), sizeof(*objects));
	struct pprof_encoder encoder = { .profile = profile,
					 .file = file,
					 .strings = strings,
					 .is_location_written = is_written,
					 .objects = objects };

	text_id(&encoder, "");
	emit_header(&encoder, selection);
	emit_samples(&encoder, selection, false);
	if (selection->off_cpu)
		emit_samples(&encoder, selection->off_cpu, true);
	emit_mappings(&encoder);
	for (uint32_t i = 0; i < intern_count(strings); i++)
		EMIT_ROW(&encoder, string_table, (char *)intern_get(strings, i));
	arrfree(encoder.packed);
	idmap_clear(&encoder.functions);
}

int output_pprof(const struct selection *selection, FILE *out, struct error *err)
{
	AUTO_FD int fd = dup(fileno(out));
	gzFile file = fd < 0 ? NULL : gzdopen(fd, "wb");

	if (!file)
		return error_from_errno(err, "cannot write the output");
	TAKE_FD(fd);
	emit_profile(selection, file);

	/* A write that failed makes every later one fail, this included. */
	int flushed = gzflush(file, Z_FINISH);
	if (gzclose(file) != Z_OK || flushed != Z_OK)
		return error_from_errno(err, "cannot write the output");
	return 0;
}
