#include "analysis/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "analysis/sample_list.h"

struct report *report_new(void)
{
	struct report *report = NEW(struct report);

	report->storage = intern_new();
	return report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	array_for_each(table, report->tables) {
		free((void *)(*table)->columns);
		arrfree((*table)->rows);
		arrfree((*table)->cells);
		free(*table);
	}
	arrfree(report->tables);
	arrfree(report->headlines);
	arrfree(report->fields);
	arrfree(report->notes);
	sample_list_free(report->samples);
	intern_free(report->storage);
	free(report);
}

static const void *keep(struct report *report, const void *bytes, size_t size)
{
	return intern_get(report->storage, intern_bytes(report->storage, bytes, size));
}

const char *report_format(struct report *report, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		abort();
	return keep(report, text, length);
}

struct cell report_list(struct report *report, const uint32_t *items, size_t count)
{
	return (struct cell){ .kind = CELL_LIST,
			      .list_size = count,
			      .list = keep(report, items, count * sizeof(*items)) };
}

struct cell report_path(struct report *report, const char *const *names, size_t count)
{
	return (struct cell){ .kind = CELL_PATH,
			      .list_size = count,
			      .path = keep(report, names, count * sizeof(*names)) };
}

void report_add_line(const char ***lines, const char *line)
{
	arrput(*lines, line);
}

void report_add_field(struct report *report, const char *key, struct cell value)
{
	arrput(report->fields, ((struct field){ key, value }));
}

struct table *report_add_table(struct report *report, const char *key, const char *title,
			       const struct column *columns, size_t column_count)
{
	struct table *table = NEW(struct table);

	*table = (struct table){
		.key = key,
		.title = title,
		.columns = memory_copy(columns, column_count * sizeof(*columns)),
		.column_count = column_count,
	};
	arrput(report->tables, table);
	return table;
}

struct row *table_add_row(struct table *table, const struct cell *cells)
{
	memcpy(arraddnptr(table->cells, table->column_count), cells,
	       table->column_count * sizeof(*cells));
	arrput(table->rows, ((struct row){ 0, TONE_PLAIN }));
	return &arrlast(table->rows);
}

bool table_is_tree(const struct table *table)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (table->columns[i].flags & COLUMN_INDENT)
			return true;
	}
	return false;
}
