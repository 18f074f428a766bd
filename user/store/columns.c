#include "store/columns.h"

/*
 * A column is a base and, for each row, a small number. The numbers are stored a byte at a time,
 * all the lowest bytes first, so that the bytes that seldom change compress to nothing.
 */
struct stored_column {
	uint8_t coding; /* enum field_coding */
	uint8_t width;	/* bytes in each number; 0 if all are 0 */
	uint64_t base;
	const uint8_t *planes;
};

enum {
	TILE_ROWS = 256 /* are decoded together, within the first-level cache */
};

static void put_bytes(struct encoded *out, const void *bytes, size_t size)
{
	memcpy(arraddnptr(out->bytes, size), bytes, size);
}

/* Turns a field's values into the numbers that stand for them. */
static struct stored_column reduce(const struct field_schema *field, size_t first_row,
				   uint64_t *values, size_t count)
{
	struct stored_column column = { .coding = field->coding, .base = UINT64_MAX };
	unsigned unused_bits = 64 - 8 * field->width;
	uint64_t all_bits = 0;

	if (column.coding == CODING_DELTA) {
		column.base = values[0];
		for (uint64_t i = 0, previous = values[0]; i < count; i++) {
			int64_t step =
				(int64_t)((values[i] - previous) << unused_bits) >> unused_bits;

			previous = values[i];
			all_bits |= values[i] = (uint64_t)step << 1 ^ (step >> 63);
		}
	} else {
		for (size_t i = 0; column.coding == CODING_DISTANCE && i < count; i++)
			values[i] = (first_row + i - values[i]) << unused_bits >> unused_bits;
		for (size_t i = 0; i < count; i++)
			column.base = MIN(column.base, values[i]);
		for (size_t i = 0; i < count; i++)
			all_bits |= values[i] -= column.base;
	}
	for (; all_bits; all_bits >>= 8)
		column.width++;
	return column;
}

static void put_column(struct encoded *out, const struct stored_column *column,
		       const uint64_t *numbers, size_t count)
{
	arrput(out->bytes, column->coding);
	arrput(out->bytes, column->width);
	put_bytes(out, &column->base, sizeof(column->base));
	for (unsigned shift = 0; shift < 8U * column->width; shift += 8) {
		uint8_t *plane = arraddnptr(out->bytes, count);

		for (size_t i = 0; i < count; i++)
			plane[i] = numbers[i] >> shift;
		arrput(out->breaks, arrlenu(out->bytes));
	}
}

void columns_encode(const struct profile *profile, const struct row_span *span,
		    const size_t dropped[TABLE_COUNT], struct encoded *out)
{
	if (span->table == TABLE_STRINGS) {
		for (size_t id = span->first; id < span->first + span->count; id++)
			put_bytes(out, profile_string(profile, id),
				  intern_size(profile->strings, id) + 1);
		return;
	}
	if (!span->count)
		return;

	AUTO_FREE uint64_t *values = xmalloc(span->count * sizeof(*values));
	const char *rows = schema_row(profile, span->table, span->first - dropped[span->table]);
	size_t row_size = schema[span->table].row_size;

	schema_for_each_field(field, span->table) {
		const struct field_schema in_cache = *field;
		size_t shift = field->kind == FIELD_RANGE ? dropped[field->target] : 0;

		for (size_t i = 0; i < span->count; i++)
			values[i] = field_get(&in_cache, rows + i * row_size) + shift;

		struct stored_column column = reduce(field, span->first, values, span->count);
		put_column(out, &column, values, span->count);
	}
}

/* The values of a tile of rows, of which the first is `offset` rows into the span. */
static void expand(struct stored_column *column, const struct row_span *span, size_t offset,
		   uint64_t values[restrict TILE_ROWS])
{
	size_t count = MIN(span->count - offset, TILE_ROWS);
	uint64_t base = column->base;

	/* Loops of a fixed length are the ones that compilers turn into vector code. */
	memset(values, 0, TILE_ROWS * sizeof(*values));
	for (unsigned byte = 0; byte < column->width; byte++) {
		uint8_t plane[TILE_ROWS] = { 0 };

		memcpy(plane, column->planes + byte * span->count + offset, count);
		for (size_t i = 0; i < TILE_ROWS; i++)
			values[i] |= (uint64_t)plane[i] << 8 * byte;
	}
	if (column->coding == CODING_DELTA) {
		for (size_t i = 0; i < count; i++)
			values[i] = base += values[i] >> 1 ^ -(values[i] & 1);
		column->base = base;
	} else if (column->coding == CODING_DISTANCE) {
		for (size_t i = 0; i < TILE_ROWS; i++)
			values[i] = span->first + offset + i - (base + values[i]);
	} else {
		for (size_t i = 0; i < TILE_ROWS; i++)
			values[i] += base;
	}
}

static void scatter(struct field_schema field, const uint64_t *values, size_t count, char *rows,
		    size_t row_size)
{
	for (size_t i = 0; i < count; i++)
		field_set(&field, rows + i * row_size, values[i]);
}

static bool is_constant(const struct stored_column *column)
{
	return !column->width && column->coding != CODING_DISTANCE;
}

/* A field that an older writer did not know is 0 or none. One that we do not know is skipped. */
static bool read_columns(struct reader *in, const struct row_span *span,
			 struct stored_column *columns)
{
	const struct table_schema *table = &schema[span->table];

	for (size_t i = 0; i < table->field_count; i++)
		columns[i] = (struct stored_column){
			.base = table->fields[i].kind == FIELD_OPTIONAL_ID ? NO_ID : 0
		};
	for (size_t i = 0; reader_left(in); i++) {
		struct stored_column column = { .coding = reader_u8(in) };

		column.width = reader_u8(in);
		column.base = reader_u64(in);
		column.planes = reader_array(in, span->count, column.width);
		if (i >= table->field_count)
			continue;
		if (column.coding >= CODING_COUNT || column.width > table->fields[i].width)
			return false;
		columns[i] = column;
	}
	return !in->failed;
}

static bool decode_strings(struct reader *in, const struct row_span *span, struct profile *profile)
{
	for (size_t id = span->first; id < span->first + span->count; id++) {
		const char *text = reader_string(in);

		if (!text || profile_add_string(profile, text) != id)
			return false;
	}
	return !reader_left(in);
}

bool columns_decode(struct reader *in, const struct row_span *span, struct profile *profile)
{
	const struct table_schema *table = &schema[span->table];
	_Alignas(uint64_t) char tile[TILE_ROWS * MAX_ROW_SIZE];
	struct stored_column columns[MAX_ROW_SIZE] = { 0 };
	uint64_t values[TILE_ROWS];

	if (span->table == TABLE_STRINGS)
		return decode_strings(in, span, profile);
	if (!read_columns(in, span, columns))
		return false;

	/* Most fields are the same in every row, and need to be set in the tile only once. */
	memset(tile, 0, sizeof(tile));
	for (size_t offset = 0; offset < span->count; offset += TILE_ROWS) {
		size_t count = MIN(span->count - offset, TILE_ROWS);

		for (size_t i = 0; i < table->field_count; i++) {
			if (offset && is_constant(&columns[i]))
				continue;
			expand(&columns[i], span, offset, values);
			scatter(table->fields[i], values, count, tile, table->row_size);
		}
		memcpy(schema_row(profile, span->table, span->first + offset), tile,
		       count * table->row_size);
	}
	return true;
}
