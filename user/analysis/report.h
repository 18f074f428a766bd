/*
 * What a view yields and every output renders: named values, notes, and tables of typed cells. A
 * table whose rows have depths is a tree in preorder. A report owns all that it points to, except
 * keys and titles, which are static or from report_format(), and what it borrows from a profile.
 */
#pragma once

#include "base/array.h"
#include "base/intern.h"

enum cell_kind {
	CELL_NULL, /* not known: null in JSON, empty in CSV, a dash in text */
	CELL_TEXT,
	CELL_COUNT,
	CELL_NUMBER,
	CELL_ADDRESS, /* a hex string in JSON */
	CELL_FLAG,
	CELL_LIST, /* of line numbers: an array in JSON, ranges in text */
	CELL_PATH, /* function names, outermost first: an array in JSON; in text, the last column */
};

struct cell {
	enum cell_kind kind;
	uint32_t list_size;
	union {
		const char *text;
		uint64_t count, address;
		double number;
		bool flag;
		const uint32_t *list;
		const char *const *path;
	};
};

#define NULL_CELL ((struct cell){ .kind = CELL_NULL })
#define COUNT_CELL(value) ((struct cell){ .kind = CELL_COUNT, .count = (value) })
#define NUMBER_CELL(value) ((struct cell){ .kind = CELL_NUMBER, .number = (value) })
#define ADDRESS_CELL(value) ((struct cell){ .kind = CELL_ADDRESS, .address = (value) })
#define FLAG_CELL(value) ((struct cell){ .kind = CELL_FLAG, .flag = (value) })

/* Borrows the text. An empty one is not known. */
static inline struct cell text_cell(const char *text)
{
	return text && *text ? (struct cell){ .kind = CELL_TEXT, .text = text } : NULL_CELL;
}

enum column_flag {
	COLUMN_PERCENT = 1,	/* numbers are percentages */
	COLUMN_SIGNED = 2,	/* show a plus sign too */
	COLUMN_HEAT = 4,	/* colour by size */
	COLUMN_INDENT = 8,	/* shows the row's depth */
	COLUMN_SHRINK = 16,	/* may be shortened to fit the line */
	COLUMN_BLANK_NULL = 32, /* text shows nothing for null */
	COLUMN_DIM = 64,	/* of lesser interest */
	COLUMN_CODE = 128,	/* shortened by cutting its end off, not as a name is */
	COLUMN_RIGHT = 256,	/* text that lines up as numbers do */
};

struct column {
	const char *key;   /* in JSON and CSV; NULL for a column that is only for people */
	const char *title; /* in text, HTML and the TUI; NULL for one that is only for programs */
	unsigned flags;
};

enum row_tone {
	TONE_PLAIN,
	TONE_DIM,
	TONE_STRONG,
	TONE_WORSE,
	TONE_BETTER,
};

struct row {
	uint32_t depth;
	enum row_tone tone;
};

struct table {
	const char *key;   /* in JSON; NULL for a table that is only for people */
	const char *title; /* NULL for one that is only for programs */
	const struct column *columns;
	size_t column_count;
	bool is_single;	     /* one row, which is an object in JSON, not an array */
	size_t rows_cut;     /* how many more rows the limits left out */
	bool is_cut_further; /* and perhaps more, which were not counted */
	struct row *rows;    /* growable array */
	struct cell *cells;  /* growable array, row by row */
};

struct field {
	const char *key;
	struct cell value;
};

struct sample_list;

struct report {
	const char **headlines;	     /* the summary for people, a line each */
	struct field *fields;	     /* the summary for programs: top-level members in JSON */
	struct table **tables;	     /* CSV holds the one keyed "rows", else the first with a key */
	const char **notes;	     /* shown after the tables, and as "notes" in JSON */
	struct sample_list *samples; /* NULL, or rows too many for a table; see sample_list.h */
	struct intern *storage;
};

struct report *report_new(void);
void report_free(struct report *report);
DEFINE_AUTO(report)

/* Text and lists that live as long as the report. */
const char *report_format(struct report *report, const char *format, ...) PRINTF_LIKE(2);
struct cell report_list(struct report *report, const uint32_t *items, size_t count);
struct cell report_path(struct report *report, const char *const *names, size_t count);

#define report_add_headline(report, ...)                                                           \
	report_add_line(&(report)->headlines, report_format(report, __VA_ARGS__))
#define report_add_note(report, ...)                                                               \
	report_add_line(&(report)->notes, report_format(report, __VA_ARGS__))
void report_add_line(const char ***lines, const char *line);
void report_add_field(struct report *report, const char *key, struct cell value);

/* Copies the columns. */
struct table *report_add_table(struct report *report, const char *key, const char *title,
			       const struct column *columns, size_t column_count);

/* Copies one cell for each column. The result is valid until the next row is added. */
struct row *table_add_row(struct table *table, const struct cell *cells);

/* Whether a column shows depth. */
bool table_is_tree(const struct table *table);

static inline const struct cell *table_row_cells(const struct table *table, size_t row)
{
	return &table->cells[row * table->column_count];
}
