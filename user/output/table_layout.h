/*
 * Lays a report's table out in fixed-width columns, for a stream or a screen: chooses the widths,
 * shortens names to fit, and draws the branches of a tree. A layout borrows its table.
 */
#pragma once

#include "analysis/report.h"

enum ink {
	INK_PLAIN,
	INK_DIM,
	INK_STRONG,
	INK_HOT,
	INK_WARM,
	INK_WORSE,
	INK_BETTER,
};

/* Takes a line piece by piece. A row with a call path takes several lines, parted by "\n". */
struct pen {
	void (*write)(void *context, const char *text, enum ink ink);
	void *context;
};

/* The parts of a tree are each two columns wide. */
struct glyphs {
	const char *ellipsis, *called_by;
	const char *fork, *last_fork, *trunk;
};

extern const struct glyphs unicode_glyphs, ascii_glyphs;

struct table_layout;

struct table_layout *table_layout_new(const struct table *table, size_t width,
				      const struct glyphs *glyphs);
void table_layout_free(struct table_layout *layout);
DEFINE_AUTO(table_layout)

bool table_has_headings(const struct table *table);

/* Neither ends its line. */
void table_layout_heading(const struct table_layout *layout, const struct pen *pen);
void table_layout_row(const struct table_layout *layout, size_t row, const struct pen *pen);

enum ink ink_of_share(double percent);
