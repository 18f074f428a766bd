#include "segment/window.h"

#include "profile/schema.h"

enum {
	MAX_SAMPLES = 1 << 18 /* a busy machine gets a shorter span */
};

/* What arrived between two collections, with the recording's ids. */
struct window_batch {
	uint64_t from_ns;
	struct sample *samples;
	struct branch_record *records;
};

struct window {
	const struct builder *builder;
	const struct profile *recording;
	struct window_batch *batches; /* oldest first */
	uint64_t collected_count, collected_ns;

	/* Maps from the recording's ids. Locations and branches are kept, being costly and few. */
	struct profile *profile;
	struct idmap locations, branches;
	struct idmap stacks, threads;
};

struct window *window_new(const struct builder *builder, const struct profile *recording)
{
	struct window *window = NEW(struct window);

	*window = (struct window){ builder, recording, .profile = profile_new() };
	return window;
}

static void drop_batches(struct window *window, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		arrfree(window->batches[i].samples);
		arrfree(window->batches[i].records);
	}
	if (count)
		arrdeln(window->batches, 0, count);
}

void window_free(struct window *window)
{
	if (!window)
		return;
	drop_batches(window, arrlenu(window->batches));
	arrfree(window->batches);
	idmap_clear(&window->locations);
	idmap_clear(&window->branches);
	profile_free(window->profile);
	free(window);
}

struct profile *window_profile(const struct window *window)
{
	return window->profile;
}

/* The oldest of the batches that together come nearest to the span. */
static size_t first_batch_within(const struct window *window, uint64_t span_ns)
{
	size_t first = arrlenu(window->batches), samples = 0;

	for (uint64_t to_ns = window->collected_ns; first && samples < MAX_SAMPLES; first--) {
		const struct window_batch *batch = &window->batches[first - 1];

		if (window->collected_ns - (batch->from_ns + to_ns) / 2 > span_ns)
			break;
		samples += arrlenu(batch->samples);
		to_ns = batch->from_ns;
	}
	return first;
}

void window_collect(struct window *window)
{
	const struct profile *recording = window->recording;
	struct window_batch batch = { .from_ns = window->collected_ns };
	size_t first = arrlenu(recording->samples);

	while (window->collected_count < builder_sample_count(window->builder))
		window->collected_count += recording->samples[--first].count;
	for (size_t i = first; i < arrlenu(recording->samples); i++) {
		struct sample sample = recording->samples[i];

		for (size_t j = 0; j < sample.record_count; j++)
			arrput(batch.records, recording->branch_records[sample.first_record + j]);
		sample.first_record = arrlenu(batch.records) - sample.record_count;
		arrput(batch.samples, sample);
	}
	window->collected_ns = recording->runs[0].duration_ns;
	if (batch.samples || window->collected_ns > batch.from_ns)
		arrput(window->batches, batch);
	drop_batches(window, first_batch_within(window, WINDOW_MAX_SPAN_NS));
}

/* For a table that refers only to strings. Returns the new row's id. */
static uint32_t copy_row(struct window *window, enum table_id table, size_t id)
{
	size_t new_id = schema_row_count(window->profile, table);

	schema_resize(window->profile, table, new_id + 1);

	void *row = memcpy(schema_row(window->profile, table, new_id),
			   schema_row(window->recording, table, id), schema[table].row_size);
	schema_for_each_field(field, table) {
		if (field->kind != FIELD_ID)
			continue;

		const char *text = profile_string(window->recording, field_get(field, row));
		field_set(field, row, intern_string(window->profile->strings, text));
	}
	return new_id;
}

static void copy_missing_rows(struct window *window, enum table_id table)
{
	while (schema_row_count(window->profile, table) <
	       schema_row_count(window->recording, table))
		copy_row(window, table, schema_row_count(window->profile, table));
}

static uint32_t thread_of(struct window *window, uint32_t id)
{
	uint32_t *copy = idmap_slot(&window->threads, id);

	if (*copy == NO_ID)
		*copy = copy_row(window, TABLE_THREADS, id);
	return *copy;
}

static uint32_t location_of(struct window *window, uint32_t id)
{
	uint32_t *copy = idmap_slot(&window->locations, id);

	if (*copy == NO_ID) {
		struct location location = builder_locate(
			window->builder, &window->recording->locations[id], true, window->profile);

		*copy = profile_add_location(window->profile, &location);
	}
	return *copy;
}

static uint32_t branch_of(struct window *window, uint32_t id)
{
	uint32_t *copy = idmap_slot(&window->branches, id);

	if (*copy == NO_ID) {
		struct branch branch = window->recording->branches[id];

		branch.from = location_of(window, branch.from);
		branch.to = location_of(window, branch.to);
		*copy = profile_add_branch(window->profile, &branch);
	}
	return *copy;
}

static uint32_t stack_of(struct window *window, uint32_t id, uint32_t **pending)
{
	const struct stack_node *nodes = window->recording->stacks;
	uint32_t copy = NO_ID;

	for (; id != NO_ID && (copy = idmap_get(&window->stacks, id)) == NO_ID;
	     id = nodes[id].parent)
		arrput(*pending, id);
	while (arrlenu(*pending)) {
		id = arrpop(*pending);

		struct stack_node node = { copy, location_of(window, nodes[id].location) };
		copy = *idmap_slot(&window->stacks, id) = arrlenu(window->profile->stacks);
		arrput(window->profile->stacks, node);
	}
	return copy;
}

static void add_batch(struct window *window, const struct window_batch *batch)
{
	struct profile *profile = window->profile;
	size_t first_record = arrlenu(profile->branch_records);
	AUTO_ARRAY uint32_t *pending = NULL;

	array_for_each(record, batch->records) {
		struct branch_record copy = *record;

		copy.branch = branch_of(window, record->branch);
		arrput(profile->branch_records, copy);
	}
	array_for_each(sample, batch->samples) {
		struct sample copy = *sample;

		copy.stack = stack_of(window, sample->stack, &pending);
		copy.thread = thread_of(window, sample->thread);
		copy.first_record += first_record;
		copy.access = NO_ID; /* the recording's are blank until it ends */
		arrput(profile->samples, copy);
	}
}

void window_update(struct window *window, uint64_t span_ns)
{
	static const enum table_id remade[] = { TABLE_THREADS, TABLE_STACKS, TABLE_ACCESSES,
						TABLE_BRANCH_RECORDS, TABLE_SAMPLES };
	size_t first = first_batch_within(window, span_ns), end = arrlenu(window->batches);

	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (schema[table].life == LIFE_RESTATED) {
			schema_resize(window->profile, table, 0);
			copy_missing_rows(window, table);
		}
	}
	copy_missing_rows(window, TABLE_OBJECTS);
	for (size_t i = 0; i < ARRAY_SIZE(remade); i++)
		schema_resize(window->profile, remade[i], 0);

	for (size_t i = first; i < end; i++)
		add_batch(window, &window->batches[i]);
	if (first < end)
		window->profile->runs[0].duration_ns =
			window->collected_ns - window->batches[first].from_ns;
	idmap_clear(&window->stacks);
	idmap_clear(&window->threads);
}
