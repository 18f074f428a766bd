#include "output/table_layout.h"

#include <math.h>

#include "output/cell_text.h"
#include "output/shorten.h"
#include "output/tree_guides.h"

enum {
	GAP = 2,
	MIN_SHRUNK_WIDTH = 12,
	DIM_SHRINK_FACTOR =
		2, /* a dim column gives way until it is this much narrower than others */
	PATH_LINES = 3,
};

const struct glyphs unicode_glyphs = { "…", "←", "├ ", "└ ", "│ " };
const struct glyphs ascii_glyphs = { "..", "<-", "|-", "`-", "| " };

/* A column that is shown. */
struct layout_slot {
	const struct column *column;
	size_t index;
	size_t width, min_width;
	bool is_right_aligned;
};

struct table_layout {
	const struct table *table;
	const struct glyphs *glyphs;
	struct layout_slot *slots;
	struct tree_guides *guides; /* NULL unless the table is a tree */
};

static char *guide_text(const struct table_layout *layout, const struct layout_slot *slot,
			size_t row)
{
	if (!layout->guides || !(slot->column->flags & COLUMN_INDENT))
		return xstrdup("");
	return tree_guides_text(layout->guides, row, layout->glyphs);
}

/* Leaves the width 0 if no cell is known. */
static void measure(const struct table_layout *layout, struct layout_slot *slot, size_t line_width)
{
	unsigned flags = slot->column->flags;

	bool is_known = false;

	slot->is_right_aligned = flags & COLUMN_RIGHT;
	for (size_t row = 0; row < arrlenu(layout->table->rows); row++) {
		const struct cell *cell = &table_row_cells(layout->table, row)[slot->index];
		AUTO_FREE char *text = cell_text(cell, flags);
		AUTO_FREE char *guide = guide_text(layout, slot, row);
		size_t width =
			cell->kind == CELL_PATH ? line_width : text_width(guide) + text_width(text);

		is_known |= cell->kind != CELL_NULL;
		slot->width = MAX(slot->width, width);
		slot->is_right_aligned |= cell->kind == CELL_COUNT || cell->kind == CELL_NUMBER ||
					  cell->kind == CELL_ADDRESS;
	}
	if (!is_known) {
		slot->width = 0;
		return;
	}

	size_t title_width = text_width(slot->column->title);
	slot->width = MAX(slot->width, title_width);
	slot->min_width = flags & COLUMN_SHRINK ? MAX(title_width, MIN_SHRUNK_WIDTH) : slot->width;
}

static size_t greed(const struct layout_slot *slot)
{
	if (slot->width <= slot->min_width)
		return 0;
	return slot->width * (slot->column->flags & COLUMN_DIM ? DIM_SHRINK_FACTOR : 1);
}

/* Narrows the widest columns until the line fits or none can give more. */
static void fit(struct layout_slot *slots, size_t line_width)
{
	size_t total = 0;

	array_for_each(slot, slots) {
		if (greed(slot))
			slot->width = MAX(slot->min_width, MIN(slot->width, line_width));
		total += slot->width + (slot == slots ? 0 : GAP);
	}
	for (; total > line_width; total--) {
		struct layout_slot *widest = slots;

		array_for_each(slot, slots) {
			if (greed(slot) > greed(widest))
				widest = slot;
		}
		if (!greed(widest))
			return;
		widest->width--;
	}
}

struct table_layout *table_layout_new(const struct table *table, size_t width,
				      const struct glyphs *glyphs)
{
	struct table_layout *layout = NEW(struct table_layout);

	*layout = (struct table_layout){ .table = table, .glyphs = glyphs };
	/* A tree's lines may take a quarter of the line. */
	if (table_is_tree(table))
		layout->guides = tree_guides_new(table, width / 4);
	for (size_t i = 0; i < table->column_count; i++) {
		struct layout_slot slot = { .column = &table->columns[i], .index = i };

		if (slot.column->title)
			measure(layout, &slot, width);
		if (slot.width)
			arrput(layout->slots, slot);
	}
	fit(layout->slots, width);
	return layout;
}

void table_layout_free(struct table_layout *layout)
{
	if (!layout)
		return;
	arrfree(layout->slots);
	tree_guides_free(layout->guides);
	free(layout);
}

/* Blanks are written only when something follows them, so that no line ends in any. */
struct cursor {
	const struct pen *pen;
	size_t column;
};

static void put(struct cursor *cursor, size_t column, const char *text, enum ink ink)
{
	if (!*text)
		return;
	if (column > cursor->column) {
		AUTO_FREE char *blanks = xasprintf("%*s", (int)(column - cursor->column), "");

		cursor->pen->write(cursor->pen->context, blanks, INK_PLAIN);
		cursor->column = column;
	}
	cursor->pen->write(cursor->pen->context, text, ink);
	cursor->column += text_width(text);
}

static void put_aligned(struct cursor *cursor, const struct layout_slot *slot, size_t left,
			const char *text, enum ink ink)
{
	size_t slack = slot->width - MIN(slot->width, text_width(text));

	put(cursor, left + (slot->is_right_aligned ? slack : 0), text, ink);
}

bool table_has_headings(const struct table *table)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (table->columns[i].title && *table->columns[i].title)
			return table->rows;
	}
	return false;
}

void table_layout_heading(const struct table_layout *layout, const struct pen *pen)
{
	struct cursor cursor = { pen, 0 };
	size_t left = 0;

	array_for_each(slot, layout->slots) {
		put_aligned(&cursor, slot, left, slot->column->title, INK_DIM);
		left += slot->width + GAP;
	}
}

enum ink ink_of_share(double percent)
{
	if (percent >= 10)
		return INK_HOT;
	return percent >= 2 ? INK_WARM : INK_PLAIN;
}

static enum ink ink_of_cell(const struct cell *cell, unsigned flags, enum row_tone tone)
{
	static const enum ink by_tone[] = {
		[TONE_PLAIN] = INK_PLAIN, [TONE_DIM] = INK_DIM,	      [TONE_STRONG] = INK_STRONG,
		[TONE_WORSE] = INK_WORSE, [TONE_BETTER] = INK_BETTER,
	};

	if ((flags & COLUMN_HEAT) && cell->kind == CELL_NUMBER && tone != TONE_WORSE &&
	    tone != TONE_BETTER)
		return ink_of_share(fabs(cell->number));
	return flags & COLUMN_DIM ? INK_DIM : by_tone[tone];
}

static char *path_name(const struct cell *path, size_t index, size_t width,
		       const struct glyphs *glyphs)
{
	struct cell cell = text_cell(path->path[index]);
	AUTO_FREE char *whole = cell_text(&cell, 0);

	return shorten_name(whole, width, glyphs->ellipsis);
}

static void put_caller(struct cursor *cursor, size_t column, const struct glyphs *glyphs,
		       const char *name, enum ink ink)
{
	put(cursor, column, glyphs->called_by, INK_DIM);
	put(cursor, cursor->column + 1, name, ink);
}

/* The innermost function, as many of its callers as a few lines hold, and the outermost. */
static void put_path(struct cursor *cursor, const struct glyphs *glyphs, const struct cell *path,
		     size_t left, size_t width)
{
	size_t arrow_width = text_width(glyphs->called_by) + 2;
	size_t name_width = MAX(width * 2 / 3, MIN_SHRUNK_WIDTH);
	AUTO_FREE char *innermost = path_name(path, path->list_size - 1, width, glyphs);
	AUTO_FREE char *outermost = path_name(path, 0, width / 3, glyphs);
	size_t ending_width = 2 * arrow_width + sizeof("(1000 more)") + text_width(outermost);
	int lines = 1;

	put(cursor, left, innermost, INK_STRONG);
	for (size_t i = path->list_size - 1; i-- > 0;) {
		AUTO_FREE char *name = path_name(path, i, name_width, glyphs);
		size_t needed = arrow_width + text_width(name);

		if (lines < PATH_LINES && cursor->column + needed > left + width) {
			cursor->pen->write(cursor->pen->context, "\n", INK_PLAIN);
			cursor->column = 0;
			lines++;
		}

		size_t column = MAX(cursor->column + 1, left);
		if (lines == PATH_LINES &&
		    column + needed + (i ? ending_width : 0) > left + width) {
			AUTO_FREE char *rest = xasprintf("(%zu more)", i);

			if (i)
				put_caller(cursor, column, glyphs, rest, INK_DIM);
			put_caller(cursor, MAX(cursor->column + 1, left), glyphs, outermost,
				   INK_PLAIN);
			return;
		}
		put_caller(cursor, column, glyphs, name, INK_PLAIN);
	}
}

static void put_cell(struct cursor *cursor, const struct table_layout *layout,
		     const struct layout_slot *slot, size_t row, size_t left)
{
	const struct cell *cell = &table_row_cells(layout->table, row)[slot->index];
	unsigned flags = slot->column->flags;

	if (cell->kind == CELL_PATH && cell->list_size) {
		put_path(cursor, layout->glyphs, cell, left, slot->width);
		return;
	}

	AUTO_FREE char *guide = guide_text(layout, slot, row);
	AUTO_FREE char *whole = cell_text(cell, flags);
	size_t indent = text_width(guide);
	size_t room = indent < slot->width ? slot->width - indent : 1;
	AUTO_FREE char *text = (flags & COLUMN_CODE ? shorten_end : shorten_name)(
		whole, room, layout->glyphs->ellipsis);

	put(cursor, left, guide, INK_DIM);
	put_aligned(cursor, slot, left + indent, text,
		    ink_of_cell(cell, flags, layout->table->rows[row].tone));
}

void table_layout_row(const struct table_layout *layout, size_t row, const struct pen *pen)
{
	struct cursor cursor = { pen, 0 };
	size_t left = 0;

	array_for_each(slot, layout->slots) {
		put_cell(&cursor, layout, slot, row, left);
		left += slot->width + GAP;
	}
}
