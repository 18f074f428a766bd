/* One table of a report, as RFC 4180 has it. */
#include "output/output.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/sample_list.h"
#include "output/cell_text.h"

/* A spreadsheet runs a cell that starts with one of these, even after blanks or within quotes. */
static bool looks_like_formula(const char *text)
{
	char first = text[strspn(text, " ")];

	return first && strchr("=+-@\t\r\n", first);
}

static void write_text(const char *text, FILE *out)
{
	/* Some locales split cells at semicolons. */
	bool needs_quotes = strpbrk(text, ",;\"\t\r\n");

	if (needs_quotes)
		fputc('"', out);
	if (looks_like_formula(text))
		fputc('\'', out);
	for (const char *quote; (quote = strchr(text, '"')); text = quote + 1)
		fprintf(out, "%.*s\"\"", (int)(quote - text), text);
	fputs(text, out);
	if (needs_quotes)
		fputc('"', out);
}

static void write_cell(const struct cell *cell, FILE *out)
{
	AUTO_FREE char *text = NULL;

	switch (cell->kind) {
	case CELL_NULL:
		break;
	case CELL_TEXT:
		write_text(cell->text, out);
		break;
	case CELL_COUNT:
		fprintf(out, "%" PRIu64, cell->count);
		break;
	case CELL_NUMBER:
		if (isfinite(cell->number))
			fprintf(out, "%.10g", cell->number);
		break;
	case CELL_FLAG:
		fputs(cell->flag ? "true" : "false", out);
		break;
	case CELL_ADDRESS:
	case CELL_LIST:
	case CELL_PATH:
		text = cell_text(cell, 0);
		write_text(text, out);
		break;
	}
}

/* Without cells, writes the heading. */
static void write_record(const struct column *columns, size_t count, const struct cell *cells,
			 FILE *out)
{
	const char *separator = "";

	for (size_t i = 0; i < count; i++) {
		if (!columns[i].key)
			continue;
		fputs(separator, out);
		separator = ",";
		if (cells)
			write_cell(&cells[i], out);
		else
			write_text(columns[i].key, out);
	}
	fputs("\r\n", out);
}

static void write_table(const struct table *table, FILE *out)
{
	bool is_tree = table_is_tree(table);

	if (is_tree)
		fputs("depth,", out);
	write_record(table->columns, table->column_count, NULL, out);
	for (size_t i = 0; i < arrlenu(table->rows) && !ferror(out); i++) {
		if (is_tree)
			fprintf(out, "%" PRIu32 ",", table->rows[i].depth);
		write_record(table->columns, table->column_count, table_row_cells(table, i), out);
	}
}

static void write_samples(struct sample_list *list, FILE *out)
{
	struct cell cells[SAMPLE_COLUMN_COUNT];

	write_record(sample_columns, SAMPLE_COLUMN_COUNT, NULL, out);
	for (size_t i = 0; i < arrlenu(list->samples) && !ferror(out); i++) {
		sample_list_row(list, i, cells);
		write_record(sample_columns, SAMPLE_COLUMN_COUNT, cells, out);
	}
}

/* The summary's tables come first and have no titles, so they are the last resort. */
static int table_rank(const struct table *table)
{
	if (!table || !table->key)
		return 0;
	if (strcmp(table->key, "rows") == 0)
		return 3;
	return table->title && !table->is_single ? 2 : 1;
}

int output_csv(const struct report *report, FILE *out, struct error *err)
{
	const struct table *best = NULL;

	array_for_each(table, report->tables) {
		if (table_rank(*table) > table_rank(best))
			best = *table;
	}
	if (report->samples)
		write_samples(report->samples, out);
	else if (best)
		write_table(best, out);
	return output_finish(out, err);
}
