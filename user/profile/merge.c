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

static void combine_losses(struct loss *kept, const struct loss *other)
{
	kept->count += MIN(other->count, UINT64_MAX - kept->count);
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

static void merge_table(struct merger *merger, enum table_id table)
{
	size_t count = schema_row_count(merger->from, table);
	uint32_t *new_ids = merger->new_ids[table] = xcalloc(count, sizeof(*new_ids));

	for (size_t id = 0; id < count; id++) {
		_Alignas(uint64_t) char row[MAX_ROW_SIZE];
		size_t known = schema_row_count(merger->into, table);

		if (table == TABLE_STRINGS) {
			new_ids[id] = intern_string(merger->into->strings,
						    profile_string(merger->from, id));
			continue;
		}
		translate(merger, table, id, row);
		new_ids[id] = schema_add_row(merger->into, table, row);

		void *kept = schema_row(merger->into, table, new_ids[id]);
		if (new_ids[id] < known)
			combine(merger, table, kept, row);
		else
			copy_ranges(merger, table, kept);
	}
}

static uint64_t end_time_ns(const struct profile *profile)
{
	uint64_t end_ns = 0;

	array_for_each(run, profile->runs)
		end_ns += run->duration_ns;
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
	struct merger merger = { .into = into, .from = from };
	size_t first_new = arrlenu(into->samples);

	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (!schema[table].is_owned)
			merge_table(&merger, table);
	}
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		free(merger.new_ids[table]);
	for (size_t id = first_new; id < arrlenu(into->samples); id++)
		into->samples[id].time_ns += merge->end_ns;
	merge->end_ns += end_time_ns(from);
}

int merge_end(const struct merge *merge, struct error *err)
{
	profile_sort_code(merge->into);
	profile_drop_index(merge->into);
	return profile_validate(merge->into, err);
}
