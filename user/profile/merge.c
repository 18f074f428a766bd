#include "profile/merge.h"

#include "profile/schema.h"
#include "profile/validate.h"

struct merger {
	struct profile *into;
	const struct profile *from;
	uint32_t *new_ids[TABLE_COUNT]; /* for each row of `from`, its id in `into` */
};

/* Copies a row of `from`, making its ids those of `into`. Ranges are left as they are. */
static void translate(const struct merger *merger, enum table_id table, size_t id, void *row)
{
	memcpy(row, schema_row(merger->from, table, id), schema[table].row_size);
	schema_for_each_field(field, table) {
		if ((field->kind == FIELD_ID || field->kind == FIELD_OPTIONAL_ID) &&
		    field_get(field, row) != NO_ID)
			field_set(field, row,
				  merger->new_ids[field->target][field_get(field, row)]);
	}
}

static void copy_ranges(struct merger *merger, enum table_id table, void *row)
{
	schema_for_each_field(field, table) {
		if (field->kind != FIELD_RANGE)
			continue;

		size_t first = field_get(field, row), count = field_get(field + 1, row);
		size_t new_first = schema_row_count(merger->into, field->target);

		schema_resize(merger->into, field->target, new_first + count);
		for (size_t i = 0; i < count; i++)
			translate(merger, field->target, first + i,
				  schema_row(merger->into, field->target, new_first + i));
		field_set(field, row, new_first);
	}
}

static void combine_events(struct profile_event *kept, const struct profile_event *other)
{
	kept->flags &= other->flags | ~EVENT_PRECISE;
	if (kept->frequency_hz != other->frequency_hz || kept->period != other->period)
		kept->frequency_hz = kept->period = 0;
}

/* A sum that overflowed could pass for a valid one. */
static uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

static void combine_losses(struct loss *kept, const struct loss *other)
{
	kept->count = add_saturating(kept->count, other->count);
}

/* A file that differs between the recordings can be trusted for neither. */
static void combine_source_files(const struct merger *merger, struct source_file *kept,
				 const struct source_file *other)
{
	if (kept->line_count != other->line_count ||
	    (kept->line_count && memcmp(&merger->into->line_hashes[kept->first_hash],
					&merger->from->line_hashes[other->first_hash],
					kept->line_count * sizeof(uint32_t)) != 0))
		kept->line_count = 0;
}

static void combine(const struct merger *merger, enum table_id table, void *kept, const void *other)
{
	if (table == TABLE_EVENTS)
		combine_events(kept, other);
	else if (table == TABLE_LOSSES)
		combine_losses(kept, other);
	else if (table == TABLE_SOURCE_FILES)
		combine_source_files(merger, kept, other);
}

static void merge_strings(const struct merger *merger, uint32_t *new_ids, size_t count)
{
	for (size_t id = 0; id < count; id++)
		new_ids[id] =
			intern_string(merger->into->strings, profile_string(merger->from, id));
}

/* What merge_rows() would do, but faster: no other table can have millions of distinct rows. */
static void merge_stacks(const struct merger *merger, uint32_t *new_ids, size_t count)
{
	const uint32_t *locations = merger->new_ids[TABLE_LOCATIONS];

	for (size_t id = 0; id < count; id++) {
		struct stack_node node = merger->from->stacks[id];
		uint32_t parent = node.parent == NO_ID ? NO_ID : new_ids[node.parent];

		new_ids[id] = profile_add_stack(merger->into, parent, locations[node.location]);
	}
}

static void merge_rows(struct merger *merger, enum table_id table, uint32_t *new_ids, size_t count)
{
	for (size_t id = 0; id < count; id++) {
		_Alignas(uint64_t) char row[MAX_ROW_SIZE];
		size_t known = schema_row_count(merger->into, table);

		translate(merger, table, id, row);
		new_ids[id] = schema_add_row(merger->into, table, row);

		void *kept = schema_row(merger->into, table, new_ids[id]);
		if (new_ids[id] < known)
			combine(merger, table, kept, row);
		else
			copy_ranges(merger, table, kept);
	}
}

static void replace_rows(const struct merger *merger, enum table_id table, uint32_t *new_ids,
			 size_t count)
{
	schema_resize(merger->into, table, count);
	for (size_t id = 0; id < count; id++) {
		translate(merger, table, id, schema_row(merger->into, table, id));
		new_ids[id] = id;
	}
}

static void merge_tables(struct profile *into, const struct profile *from, bool is_same_recording)
{
	struct merger merger = { .into = into, .from = from };

	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		size_t count = schema[table].is_owned ? 0 : schema_row_count(from, table);
		uint32_t *new_ids = merger.new_ids[table] = xcalloc(count, sizeof(*new_ids));

		if (table == TABLE_STRINGS)
			merge_strings(&merger, new_ids, count);
		else if (table == TABLE_STACKS)
			merge_stacks(&merger, new_ids, count);
		else if (is_same_recording && schema[table].life == LIFE_RESTATED &&
			 table != TABLE_LOSSES)
			replace_rows(&merger, table, new_ids, count);
		else
			merge_rows(&merger, table, new_ids, count);
	}
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		free(merger.new_ids[table]);
}

static uint64_t duration_ns(const struct profile *profile)
{
	uint64_t sum_ns = 0;

	array_for_each(run, profile->runs)
		sum_ns = add_saturating(sum_ns, run->duration_ns);
	return sum_ns;
}

static uint64_t end_time_ns(const struct profile *profile)
{
	uint64_t end_ns = duration_ns(profile);

	array_for_each(sample, profile->samples)
		end_ns = MAX(end_ns, sample->time_ns);
	return end_ns;
}

struct merge merge_begin(struct profile *into)
{
	return (struct merge){ into, end_time_ns(into) };
}

void merge_add(struct merge *merge, const struct profile *from)
{
	struct profile *into = merge->into;
	size_t first_new = arrlenu(into->samples);

	merge_tables(into, from, false);
	for (size_t id = first_new; id < arrlenu(into->samples); id++)
		into->samples[id].time_ns += merge->end_ns;
	merge->end_ns += end_time_ns(from);
}

void merge_add_segment(struct merge *merge, const struct profile *from)
{
	struct profile *into = merge->into;
	uint64_t before_ns = duration_ns(into);

	merge_tables(into, from, true);
	into->runs[0].duration_ns = add_saturating(before_ns, into->runs[0].duration_ns);
}

int merge_end(const struct merge *merge, struct error *err)
{
	profile_sort_code(merge->into);
	profile_name_variables(merge->into);
	profile_drop_index(merge->into);

	/* Checking takes memory of its own, and views come next. Neither should pile on the parts.
	 */
	memory_trim();
	int result = profile_validate(merge->into, err);
	memory_trim();
	return result;
}
