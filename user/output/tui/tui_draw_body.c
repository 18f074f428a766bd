/* The middle of the screen: a sheet's lines or a flame graph's boxes. */
#include <math.h>

#include "base/text.h"
#include "output/shorten.h"
#include "output/tui/tui_draw.h"

struct line_pen {
	struct brush brush;
	const char *search;
	bool is_cursor;
};

static void write_marking_matches(void *context, const char *text, enum ink ink)
{
	struct line_pen *pen = context;
	int usual = pen->is_cursor ? INK_CURSOR : (int)ink;
	size_t length = strlen(pen->search);

	for (const char *match; length && (match = strcasestr(text, pen->search));) {
		AUTO_FREE char *before = xasprintf("%.*s", (int)(match - text), text);
		AUTO_FREE char *found = xasprintf("%.*s", (int)length, match);

		brush_write(&pen->brush, before, usual);
		brush_write(&pen->brush, found, INK_MATCH);
		text = match + length;
	}
	brush_write(&pen->brush, text, usual);
}

/* Its length is the row's share against the largest on the page. */
static void draw_meter(struct brush brush, const struct sheet *sheet, size_t line)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	bool is_ascii = screen_glyphs(brush.screen) == &ascii_glyphs;
	double share = sheet_share(sheet, line);

	if (!sheet->meter_width || share == 0)
		return;

	double cells = share / sheet->max_share * (double)(sheet->meter_width - 1);
	for (long left = lround(cells * 8); left > 0; left -= 8)
		brush_write(&brush,
			    !is_ascii	? eighths[MIN(left, 8)]
			    : left >= 4 ? "|"
					: "",
			    INK_METER);
}

/* A table that has scrolled keeps its heading, in place of the first line. */
static size_t line_on_top(const struct sheet *sheet, size_t line)
{
	const struct sheet_line *first = &sheet->lines[line];

	if (first->kind != LINE_ROW && first->kind != LINE_SEQUEL)
		return line;
	size_t heading = sheet->tables[first->table].heading_line;
	return heading == SIZE_MAX ? line : heading;
}

static void draw_sheet(const struct tui_state *state, const struct screen *screen, size_t y)
{
	const struct tui_page *page = state_page(state);
	const struct sheet *sheet = state->sheet;
	size_t end = MIN(page->scroll + state->height, arrlenu(sheet->lines));
	AUTO_FREE char *search = text_make_printable(xstrdup(state->search));

	for (size_t at = page->scroll; at < end; at++, y++) {
		size_t line =
			at == page->scroll && at != page->cursor ? line_on_top(sheet, at) : at;
		struct line_pen pen = { screen_line(screen, y), search, line == page->cursor };

		draw_meter(pen.brush, sheet, line);
		pen.brush.x = sheet->meter_width;
		sheet_write_line(sheet, line, &(struct pen){ write_marking_matches, &pen });
		if (pen.is_cursor)
			brush_fill(&pen.brush, INK_CURSOR);
	}
}

static int ink_of_box(const struct tui_state *state, size_t index, uint32_t zoom_depth)
{
	const struct flame_cell_box *box = &state->boxes[index];
	const struct call_nodes *calls = state->tree->calls;
	const struct call_node *node = &calls->nodes[box->node];

	if (index == state_page(state)->cursor)
		return INK_FLAME_CURSOR;
	if (keyed_tree_matches(state->tree, box->node, state->search))
		return INK_FLAME_MATCH;
	if (box->depth < zoom_depth || node->function >= FUNCTION_INCOMPLETE)
		return INK_FLAME_OUTSIDE;

	int shade = (int)(state->tree->keys[box->node] % FLAME_SHADES);
	if (function_is_kernel(calls->profile, node->function))
		return INK_FLAME_KERNEL + shade;
	return (node->is_inlined ? INK_FLAME_INLINED : INK_FLAME_USER) + shade;
}

static void draw_box(const struct tui_state *state, struct brush brush,
		     const struct flame_cell_box *box, int ink)
{
	enum {
		MIN_NAME_WIDTH = 3,
		MIN_SHORTENED_WIDTH = 16
	};
	const struct call_nodes *calls = state->tree->calls;
	const char *name =
		box->node ? function_name(calls->profile, calls->nodes[box->node].function) : "all";

	brush.x = box->x;
	brush.end_x = MIN(brush.end_x, box->x + box->width);
	brush_write(&brush, state->glyphs == &ascii_glyphs ? "|" : "▏", ink);

	size_t room = brush_room(&brush);
	AUTO_FREE char *label = (room < MIN_SHORTENED_WIDTH ? shorten_end : shorten_name)(
		name, room, state->glyphs->ellipsis);
	if (room >= MIN_NAME_WIDTH || text_width(name) <= room)
		brush_write(&brush, label, ink);

	/* Without colour, blanks would not show where a box ends. */
	while (!screen_has_colour(brush.screen) && brush_room(&brush))
		brush_write(&brush, "_", ink);
	brush_fill(&brush, ink);
}

static void draw_flame(const struct tui_state *state, const struct screen *screen, size_t y)
{
	const struct tui_page *page = state_page(state);
	uint32_t zoom_depth =
		state->tree->calls->nodes[keyed_tree_find(state->tree, page->zoom)].depth;

	array_for_each(box, state->boxes) {
		if (box->depth >= page->scroll && box->depth < page->scroll + state->height)
			draw_box(state, screen_line(screen, y + box->depth - page->scroll), box,
				 ink_of_box(state, box - state->boxes, zoom_depth));
	}
}

void tui_draw_body(const struct tui_state *state, const struct screen *screen, size_t y)
{
	if (state->boxes)
		draw_flame(state, screen, y);
	else
		draw_sheet(state, screen, y);
}
