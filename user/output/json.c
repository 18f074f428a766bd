/* json-c serialises one value or one row at a time, so memory does not grow with the report. */
#include "output/output.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <math.h>

#include "analysis/sample_list.h"

/* Ten digits keep what a profile can measure, and drop the noise of binary fractions. */
static json_object *number_value(double number)
{
	char text[32];

	if (!isfinite(number))
		return NULL;
	snprintf(text, sizeof(text), "%.10g", number);
	return json_object_new_double_s(number, text);
}

static json_object *array_value(const struct cell *cell)
{
	json_object *array = json_object_new_array_ext((int)MAX(cell->list_size, 1));

	for (uint32_t i = 0; i < cell->list_size; i++) {
		json_object_array_add(array, cell->kind == CELL_PATH
						     ? json_object_new_string(cell->path[i])
						     : json_object_new_uint64(cell->list[i]));
	}
	return array;
}

static json_object *cell_value(const struct cell *cell)
{
	char address[24];

	switch (cell->kind) {
	case CELL_TEXT:
		return json_object_new_string(cell->text);
	case CELL_COUNT:
		return json_object_new_uint64(cell->count);
	case CELL_NUMBER:
		return number_value(cell->number);
	case CELL_ADDRESS:
		snprintf(address, sizeof(address), "0x%" PRIx64, cell->address);
		return json_object_new_string(address);
	case CELL_FLAG:
		return json_object_new_boolean(cell->flag);
	case CELL_LIST:
	case CELL_PATH:
		return array_value(cell);
	case CELL_NULL:
		break;
	}
	return NULL;
}

static void write_value(json_object *value, FILE *out)
{
	fputs(json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE), out);
}

static void write_cell(struct cell cell, FILE *out)
{
	json_object *value = cell_value(&cell);

	write_value(value, out);
	json_object_put(value);
}

static void write_key(const char *key, FILE *out)
{
	fputs("  ", out);
	write_cell(text_cell(key), out);
	fputs(": ", out);
}

/* One object serves all the rows of a table, each replacing its members. */
static void write_row(json_object *row, const struct column *columns, size_t count,
		      const struct cell *cells, FILE *out)
{
	for (size_t i = 0; i < count; i++) {
		if (columns[i].key)
			json_object_object_add(row, columns[i].key, cell_value(&cells[i]));
	}
	write_value(row, out);
}

static void start_item(size_t index, FILE *out)
{
	fputs(index ? ",\n    " : "[\n    ", out);
}

static void end_array(size_t count, FILE *out)
{
	fputs(count ? "\n  ]" : "[]", out);
}

static void write_table(const struct table *table, FILE *out)
{
	json_object *row = json_object_new_object();
	size_t count = arrlenu(table->rows);
	bool is_tree = table_is_tree(table);

	for (size_t i = 0; i < count && !ferror(out); i++) {
		if (!table->is_single)
			start_item(i, out);
		if (is_tree)
			json_object_object_add(row, "depth",
					       json_object_new_uint64(table->rows[i].depth));
		write_row(row, table->columns, table->column_count, table_row_cells(table, i), out);
	}
	if (!table->is_single)
		end_array(count, out);
	else if (!count)
		write_cell(NULL_CELL, out);
	json_object_put(row);
}

static void write_samples(struct sample_list *list, FILE *out)
{
	json_object *row = json_object_new_object();
	struct cell cells[SAMPLE_COLUMN_COUNT];

	for (size_t i = 0; i < arrlenu(list->samples) && !ferror(out); i++) {
		start_item(i, out);
		sample_list_row(list, i, cells);
		write_row(row, sample_columns, SAMPLE_COLUMN_COUNT, cells, out);
	}
	end_array(arrlenu(list->samples), out);
	json_object_put(row);
}

int output_json(const struct report *report, FILE *out, struct error *err)
{
	fputs("{\n", out);
	array_for_each(field, report->fields) {
		write_key(field->key, out);
		write_cell(field->value, out);
		fputs(",\n", out);
	}
	array_for_each(table, report->tables) {
		if (!(*table)->key)
			continue;
		write_key((*table)->key, out);
		write_table(*table, out);
		fputs(",\n", out);
	}
	if (report->samples) {
		write_key("rows", out);
		write_samples(report->samples, out);
		fputs(",\n", out);
	}
	write_key("notes", out);
	for (size_t i = 0; i < arrlenu(report->notes); i++) {
		start_item(i, out);
		write_cell(text_cell(report->notes[i]), out);
	}
	end_array(arrlenu(report->notes), out);
	fputs("\n}\n", out);
	return output_finish(out, err);
}
