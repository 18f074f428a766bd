/* A report as numbered lines of one width, through which a cursor moves. It borrows the report. */
#pragma once

#include "output/table_layout.h"

enum line_kind {
	LINE_BLANK,
	LINE_TITLE,
	LINE_HEADING,
	LINE_SEQUEL, /* of a row that takes several lines */

	/* The cursor stops at these. */
	LINE_ROW,
	LINE_MORE, /* says how many rows were cut */
	LINE_TEXT,
};

struct sheet_table {
	const struct table *table;
	struct table_layout *layout;
	size_t heading_line; /* or SIZE_MAX */
	size_t share_column; /* the first that is coloured by size, or SIZE_MAX */
};

struct sheet_line {
	enum line_kind kind;
	uint32_t table, row;
	uint32_t part; /* which of its row's lines */
	const char *text;
};

struct sheet {
	struct sheet_table *tables;
	struct sheet_line *lines; /* never empty */
	double max_share;
	size_t meter_width; /* the columns left free before each line, for a picture of its share */
};

/* A table whose title is empty gets no line for it. */
struct sheet *sheet_new(struct report *report, size_t width, const struct glyphs *glyphs);
void sheet_free(struct sheet *sheet);

void sheet_write_line(const struct sheet *sheet, size_t line, const struct pen *pen);

/* The first line from this one on, up or down, that the cursor stops at; else the nearest. */
size_t sheet_stop(const struct sheet *sheet, ptrdiff_t line, int direction);

/* A row's cell under a column's key. Null if there is no such row or column. */
struct cell sheet_cell(const struct sheet *sheet, size_t line, const char *key);

/* The same for text: NULL if it is not there. */
const char *sheet_text(const struct sheet *sheet, size_t line, const char *key);

/* Whether a row's "kind" is this one. */
bool sheet_is_kind(const struct sheet *sheet, size_t line, const char *kind);

/* A row's share in percent, or 0. */
double sheet_share(const struct sheet *sheet, size_t line);

/* Tells what a row is about, whatever its numbers are. 0 for a line that is no row. */
uint64_t sheet_identity(const struct sheet *sheet, size_t line);

/* Whether a line holds the text, in either case, before any shortening. */
bool sheet_matches(const struct sheet *sheet, size_t line, const char *wanted);
