#include "profile/validate.h"

#include "profile/schema.h"

enum {
	TILE_ROWS = 256 /* are checked together, field by field, within the first-level cache */
};

struct tile {
	enum table_id table;
	const char *rows;
	size_t first, count;
};

static bool has_valid_values(const struct profile *profile, const struct tile *tile,
			     struct field_schema field)
{
	size_t row_size = schema[tile->table].row_size;
	bool is_chain = field.kind != FIELD_NUMBER && field.target == tile->table;
	uint64_t limit =
		field.kind == FIELD_NUMBER ? field.limit : schema_row_count(profile, field.target);
	uint64_t none = field.kind == FIELD_OPTIONAL_ID ? NO_ID : 0;

	if (field.kind == FIELD_NUMBER && !limit)
		return true;
	for (size_t i = 0; i < tile->count; i++) {
		uint64_t value = field_get(&field, tile->rows + i * row_size);

		if (value >= (is_chain ? tile->first + i : limit) && (!none || value != none))
			return false;
	}
	return true;
}

/* Rows that shared their ranges could make a small file cost any amount of time, so sum them. */
static bool has_valid_ranges(const struct profile *profile, const struct tile *tile,
			     const struct field_schema *field, uint64_t *claimed)
{
	size_t row_size = schema[tile->table].row_size,
	       limit = schema_row_count(profile, field->target);
	uint64_t sum = *claimed;

	for (size_t i = 0; i < tile->count; i++) {
		const char *row = tile->rows + i * row_size;
		uint64_t count = field_get(field + 1, row);

		if (field_get(field, row) + count > limit)
			return false;
		sum += count;
	}
	*claimed = sum;
	return sum <= limit;
}

static int check_table(const struct profile *profile, enum table_id table,
		       uint64_t claimed[TABLE_COUNT], struct error *err)
{
	size_t count = schema_row_count(profile, table);

	if (count > PROFILE_MAX_ROWS)
		return error_set(err, "more than %d %s", PROFILE_MAX_ROWS, schema[table].name);
	for (size_t first = 0; first < count; first += TILE_ROWS) {
		struct tile tile = { table, schema_row(profile, table, first), first,
				     MIN(count - first, TILE_ROWS) };

		schema_for_each_field(field, table) {
			if (field->kind == FIELD_RANGE ? !has_valid_ranges(profile, &tile, field,
									   &claimed[field->target])
						       : !has_valid_values(profile, &tile, *field))
				return error_set(err, "%s.%s is out of range", schema[table].name,
						 field->name);
		}
	}
	return 0;
}

_Static_assert(PROFILE_MAX_DEPTH - 1 <= UINT16_MAX, "a row's ancestors can be counted in 16 bits");

/* For a table with a field that leads from each row to an earlier one. */
static int check_depth(const struct profile *profile, enum table_id table, uint32_t limit,
		       struct error *err)
{
	size_t count = schema_row_count(profile, table);
	AUTO_FREE uint16_t *ancestors = xcalloc(count, sizeof(*ancestors));

	schema_for_each_field(field, table) {
		for (size_t id = 0; field->target == table && id < count; id++) {
			uint32_t earlier = field_get(field, schema_row(profile, table, id));
			uint32_t above = earlier == NO_ID ? 0 : ancestors[earlier] + 1;

			ancestors[id] = above;
			if (above >= limit)
				return error_set(err, "%s go deeper than %u, which is the limit",
						 schema[table].name, limit);
		}
	}
	return 0;
}

static bool has_valid_lines(const struct profile *profile, const struct code *code)
{
	for (uint64_t i = 0, least = 0; i < code->line_count; i++) {
		uint64_t offset =
			profile->locations[profile->code_locations[code->first_line + i]].addr -
			code->addr;

		if (offset < least || offset >= code->size || (!i && offset))
			return false;
		least = offset + 1;
	}
	return code->line_count > 0;
}

static int check_code(const struct profile *profile, struct error *err)
{
	array_for_each(code, profile->code) {
		if (code->size > UINT64_MAX - code->addr || !has_valid_lines(profile, code) ||
		    (code > profile->code && !profile_code_precedes(profile, code - 1, code)))
			return error_set(err, "saved code is out of order");
	}
	return 0;
}

static int check_totals(const struct profile *profile, struct error *err)
{
	unsigned __int128 count = 0, period = 0, duration = 0;

	array_for_each(sample, profile->samples) {
		count += sample->count;
		period += sample->period;
	}
	array_for_each(loss, profile->losses)
		count += loss->count;
	array_for_each(run, profile->runs)
		duration += run->duration_ns;
	if ((count | period | duration) > INT64_MAX)
		return error_set(err, "counts, periods or durations add up to 2^63 or more");
	return 0;
}

int profile_validate(const struct profile *profile, struct error *err)
{
	uint64_t claimed[TABLE_COUNT] = { 0 };

	if (!arrlenu(profile->runs) || !arrlenu(profile->events))
		return error_set(err, "no recording is described");
	if (arrlenu(profile->events) > PROFILE_MAX_EVENTS)
		return error_set(err, "more than %d events", PROFILE_MAX_EVENTS);
	for (enum table_id table = TABLE_STRINGS + 1; table < TABLE_COUNT; table++) {
		if (check_table(profile, table, claimed, err) < 0)
			return -1;
	}
	if (check_depth(profile, TABLE_FRAMES, MAX_INLINE_DEPTH, err) < 0 ||
	    check_depth(profile, TABLE_STACKS, PROFILE_MAX_DEPTH, err) < 0 ||
	    check_code(profile, err) < 0)
		return -1;
	return check_totals(profile, err);
}
