#include "output/tui/tui_sheet.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "output/cell_text.h"
#include "output/shorten.h"

enum {
	METER_WIDTH = 9,
	ROOMY_WIDTH = 100,
};

static void add_line(struct sheet *sheet, enum line_kind kind, const char *text)
{
	arrput(sheet->lines,
	       ((struct sheet_line){ kind, arrlenu(sheet->tables) - 1, .text = text }));
}

static void start_section(struct sheet *sheet)
{
	if (sheet->lines)
		add_line(sheet, LINE_BLANK, "");
}

static void add_paragraphs(struct sheet *sheet, struct report *report, const char **paragraphs,
			   size_t width)
{
	if (arrlenu(paragraphs))
		start_section(sheet);
	array_for_each(paragraph, paragraphs) {
		AUTO_FREE char *copy = text_make_printable(xstrdup(*paragraph));

		for (const char *rest = copy; *rest; rest += strspn(rest, " ")) {
			size_t size = text_line_bytes(rest, width);

			add_line(sheet, LINE_TEXT, report_format(report, "%.*s", (int)size, rest));
			rest += size;
		}
	}
}

/* Passes on one of a row's lines, and counts them. */
struct line_picker {
	const struct pen *pen; /* or NULL */
	uint32_t wanted, current;
};

static void pick_line(void *context, const char *text, enum ink ink)
{
	struct line_picker *picker = context;

	if (strcmp(text, "\n") == 0)
		picker->current++;
	else if (picker->pen && picker->current == picker->wanted)
		picker->pen->write(picker->pen->context, text, ink);
}

static void add_row(struct sheet *sheet, struct sheet_table *table, uint32_t row)
{
	const struct cell *cells = table_row_cells(table->table, row);
	struct line_picker picker = { 0 };

	for (size_t i = 0; i < table->table->column_count; i++) {
		if (cells[i].kind == CELL_PATH && table->table->columns[i].title)
			table_layout_row(table->layout, row, &(struct pen){ pick_line, &picker });
	}
	for (uint32_t part = 0; part <= picker.current; part++)
		arrput(sheet->lines,
		       ((struct sheet_line){ part ? LINE_SEQUEL : LINE_ROW, table - sheet->tables,
					     row, part, NULL }));
	sheet->max_share = MAX(sheet->max_share,
			       sheet_share(sheet, arrlenu(sheet->lines) - 1 - picker.current));
}

static size_t find_share_column(const struct table *table)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (table->columns[i].title && (table->columns[i].flags & COLUMN_HEAT))
			return i;
	}
	return SIZE_MAX;
}

static void add_table(struct sheet *sheet, struct report *report, const struct table *table,
		      size_t width, const struct glyphs *glyphs)
{
	AUTO_FREE char *title = text_make_printable(xstrdup(table->title));
	struct sheet_table shown = { table, table_layout_new(table, width, glyphs), SIZE_MAX,
				     .share_column = find_share_column(table) };

	start_section(sheet);
	arrput(sheet->tables, shown);
	if (*title)
		add_line(sheet, LINE_TITLE, report_format(report, "%s", title));
	if (table_has_headings(table)) {
		arrlast(sheet->tables).heading_line = arrlenu(sheet->lines);
		add_line(sheet, LINE_HEADING, NULL);
	}
	for (size_t row = 0; row < arrlenu(table->rows); row++)
		add_row(sheet, &arrlast(sheet->tables), row);
	if (table->rows_cut)
		add_line(sheet, LINE_MORE,
			 report_format(report, "%s %s%zu more", glyphs->ellipsis,
				       table->is_cut_further ? "at least " : "", table->rows_cut));
}

static bool has_shares(const struct report *report)
{
	array_for_each(table, report->tables) {
		if ((*table)->title && (*table)->rows && find_share_column(*table) != SIZE_MAX)
			return true;
	}
	return false;
}

struct sheet *sheet_new(struct report *report, size_t width, const struct glyphs *glyphs)
{
	struct sheet *sheet = NEW(struct sheet);

	sheet->meter_width = width >= ROOMY_WIDTH && has_shares(report) ? METER_WIDTH : 0;
	width -= sheet->meter_width;
	add_paragraphs(sheet, report, report->headlines, width);
	array_for_each(table, report->tables) {
		if ((*table)->title && ((*table)->rows || (*table)->rows_cut))
			add_table(sheet, report, *table, width, glyphs);
	}
	add_paragraphs(sheet, report, report->notes, width);
	if (!sheet->lines)
		add_line(sheet, LINE_TEXT, "Nothing to show.");
	return sheet;
}

void sheet_free(struct sheet *sheet)
{
	if (!sheet)
		return;
	array_for_each(table, sheet->tables)
		table_layout_free(table->layout);
	arrfree(sheet->tables);
	arrfree(sheet->lines);
	free(sheet);
}

void sheet_write_line(const struct sheet *sheet, size_t line, const struct pen *pen)
{
	static const enum ink inks[LINE_TEXT + 1] = {
		[LINE_TITLE] = INK_STRONG, [LINE_MORE] = INK_DIM
	};
	const struct sheet_line *at = &sheet->lines[line];
	struct line_picker picker = { pen, at->part, 0 };

	if (at->text)
		pen->write(pen->context, at->text, inks[at->kind]);
	else if (at->kind == LINE_HEADING)
		table_layout_heading(sheet->tables[at->table].layout, pen);
	else
		table_layout_row(sheet->tables[at->table].layout, at->row,
				 &(struct pen){ pick_line, &picker });
}

size_t sheet_stop(const struct sheet *sheet, ptrdiff_t line, int direction)
{
	ptrdiff_t count = arrlen(sheet->lines), start = MAX(0, MIN(line, count - 1));

	for (int turn = 0; turn < 2; turn++, direction = -direction) {
		for (ptrdiff_t at = start; at >= 0 && at < count; at += direction) {
			if (sheet->lines[at].kind >= LINE_ROW)
				return at;
		}
	}
	return start;
}

/* NULL for a line that is no row. */
static const struct table *table_of_row(const struct sheet *sheet, size_t line,
					const struct cell **cells)
{
	const struct sheet_line *at = &sheet->lines[line];

	if (at->kind != LINE_ROW)
		return NULL;
	*cells = table_row_cells(sheet->tables[at->table].table, at->row);
	return sheet->tables[at->table].table;
}

struct cell sheet_cell(const struct sheet *sheet, size_t line, const char *key)
{
	const struct cell *cells;
	const struct table *table = table_of_row(sheet, line, &cells);

	for (size_t i = 0; table && i < table->column_count; i++) {
		if (table->columns[i].key && strcmp(table->columns[i].key, key) == 0)
			return cells[i];
	}
	return NULL_CELL;
}

const char *sheet_text(const struct sheet *sheet, size_t line, const char *key)
{
	struct cell cell = sheet_cell(sheet, line, key);

	return cell.kind == CELL_TEXT ? cell.text : NULL;
}

bool sheet_is_kind(const struct sheet *sheet, size_t line, const char *kind)
{
	return strcmp(sheet_text(sheet, line, "kind") ?: "", kind) == 0;
}

double sheet_share(const struct sheet *sheet, size_t line)
{
	const struct cell *cells;

	if (!table_of_row(sheet, line, &cells))
		return 0;

	size_t column = sheet->tables[sheet->lines[line].table].share_column;
	if (column == SIZE_MAX || cells[column].kind != CELL_NUMBER)
		return 0;
	return isfinite(cells[column].number) ? fabs(cells[column].number) : 0;
}

static bool names_something(const struct column *column, const struct cell *cell)
{
	static const char *const numbers[] = { "pid", "tid", "cpu", "line", "offset" };

	for (size_t i = 0; column->key && i < ARRAY_SIZE(numbers); i++) {
		if (cell->kind == CELL_COUNT && strcmp(column->key, numbers[i]) == 0)
			return true;
	}
	return cell->kind == CELL_PATH ||
	       (column->key && (cell->kind == CELL_TEXT || cell->kind == CELL_ADDRESS));
}

uint64_t sheet_identity(const struct sheet *sheet, size_t line)
{
	const struct cell *cells;
	const struct table *table = table_of_row(sheet, line, &cells);
	uint64_t hash = table ? XXH3_64bits(table->title, strlen(table->title)) : 0;

	for (size_t i = 0; table && i < table->column_count; i++) {
		if (!names_something(&table->columns[i], &cells[i]))
			continue;

		AUTO_FREE char *text = cell_text(&cells[i], 0);
		hash = XXH3_64bits_withSeed(text, strlen(text), hash);
	}
	return hash;
}

bool sheet_matches(const struct sheet *sheet, size_t line, const char *wanted)
{
	const struct cell *cells;
	const struct table *table = table_of_row(sheet, line, &cells);

	for (size_t i = 0; table && i < table->column_count; i++) {
		if (!table->columns[i].title || cells[i].kind == CELL_NULL)
			continue;

		AUTO_FREE char *text = cell_text(&cells[i], table->columns[i].flags);
		if (strcasestr(text, wanted))
			return true;
	}
	return sheet->lines[line].kind == LINE_TEXT && strcasestr(sheet->lines[line].text, wanted);
}
