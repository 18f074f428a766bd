/* The bars around a page: where the user is, what the cursor is on, and which keys to try. */
#include "output/tui/tui_draw.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/cell_text.h"
#include "output/shorten.h"
#include "output/tui/tui_output.h"

enum {
	BARS_ABOVE = 3,
	BARS_BELOW = 2,
	MIN_HEIGHT_FOR_ALL_BARS = 12, /* below this, one above and one below */
	MIN_HEIGHT_FOR_BARS = 4,
};

static size_t count_bars(const struct screen *screen, size_t most)
{
	size_t height = screen_height(screen);

	return height >= MIN_HEIGHT_FOR_ALL_BARS ? most : height >= MIN_HEIGHT_FOR_BARS;
}

size_t tui_body_height(const struct screen *screen)
{
	return screen_height(screen) - count_bars(screen, BARS_ABOVE) -
	       count_bars(screen, BARS_BELOW);
}

static void write_owned(struct brush *brush, char *text, int ink)
{
	brush_write(brush, text_make_printable(text), ink);
	free(text);
}

/* Takes its room from the end of the brush's stretch. */
static void write_at_right(struct brush *brush, const char *text, int ink)
{
	struct brush right = *brush;

	brush->end_x -= MIN(brush_room(brush), text_width(text));
	right.x = brush->end_x;
	brush_write(&right, text, ink);
}

static void write_name(struct brush *brush, const char *name, size_t width, int ink)
{
	AUTO_FREE char *printable = text_make_printable(xstrdup(name));

	write_owned(brush, shorten_name(printable, width, screen_glyphs(brush->screen)->ellipsis),
		    ink);
}

/* Leaves a blank before whatever follows the brush's stretch. */
static void write_start(struct brush *brush, const char *text, int ink)
{
	AUTO_FREE char *printable = text_make_printable(xstrdup(text));

	write_owned(brush,
		    shorten_end(printable, MAX(brush_room(brush), 1) - 1,
				screen_glyphs(brush->screen)->ellipsis),
		    ink);
}

static size_t width_of_tabs(const struct tui_state *state, size_t letters)
{
	size_t width = 0;

	for (int tab = 0; tab < state_tab_count(state); tab++) {
		size_t length = strlen(tui_tab_names[tab]);

		width += strlen("1: ") +
			 (tab == (int)state->pages[0].view->tab ? length : MIN(length, letters));
	}
	return width;
}

static void draw_tabs(const struct tui_state *state, struct brush brush)
{
	size_t letters = strlen("Functions");

	while (letters && width_of_tabs(state, letters) > brush_room(&brush))
		letters--;
	for (int tab = 0; tab < state_tab_count(state); tab++) {
		bool is_current = tab == (int)state->pages[0].view->tab;

		if (!letters && !is_current)
			continue;
		write_owned(&brush, xasprintf("%d:", (tab + 1) % 10),
			    is_current ? INK_TAB : INK_KEY);
		write_owned(&brush,
			    xasprintf("%.*s", is_current ? -1 : (int)letters, tui_tab_names[tab]),
			    is_current ? INK_TAB : INK_PLAIN);
		brush.x++;
	}
}

static void draw_mode(const struct tui_state *state, struct brush *brush)
{
	AUTO_FREE char *live = xasprintf(" %s %" PRIu64 " s ", state->is_paused ? "PAUSED" : "LIVE",
					 state->span_ns / NS_PER_SECOND);

	if (state->source.update)
		write_at_right(brush, live, state->is_paused ? INK_TAB : INK_LIVE);
	else if (state->source.old_profile)
		write_at_right(brush, state->shows_old ? " OLD " : " NEW ", INK_TAB);
}

static void draw_summary(const struct tui_state *state, struct brush brush)
{
	const struct profile *profile = state_profile(state);
	const char *command =
		profile->runs ? profile_string(profile, profile->runs[0].command) : "";

	draw_mode(state, &brush);
	write_start(&brush, state->summary->headlines[0], INK_STRONG);
	brush.x += 2;
	write_start(&brush, command, INK_DIM);
}

static void draw_filters(const struct tui_state *state, struct brush *brush)
{
	const struct filter *filter =
		state->selection ? &state->selection->filter : &state->config.filter;
	const char *const parts[][2] = {
		{ "thread", filter->tids },
		{ "command", filter->comms },
		{ "object", filter->objects },
		{ "focus", state->filters.focus ?: filter->focus },
		{ "ignore", filter->ignore },
		{ "time", filter->from_ns || filter->to_ns ? "range" : NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!parts[i][1])
			continue;
		write_owned(brush, xasprintf("%s ", parts[i][0]), INK_WARM);
		write_name(brush, parts[i][1], brush->end_x / 4, INK_WARM);
		brush->x += 2;
	}
}

static void draw_place(const struct tui_state *state, struct brush brush)
{
	const struct tui_page *page = state_page(state);
	const struct tui_view *first = tui_view_of_tab(page->view->tab);

	for (const struct tui_view *view = first; view->tab == first->tab; view++) {
		bool is_current = view == page->view;

		write_owned(&brush, xasprintf(is_current ? "[%s] " : " %s  ", view->name),
			    is_current ? INK_KEY : INK_DIM);
	}
	brush.x++;
	draw_filters(state, &brush);
	if (page->subject)
		write_name(&brush, page->subject, brush_room(&brush), INK_STRONG);
}

static void write_share(struct brush *brush, const struct tui_state *state, struct weight weight,
			const char *label)
{
	struct cell share = NUMBER_CELL(selection_percent(state->selection, weight.period));
	AUTO_FREE char *text = cell_text(&share, COLUMN_PERCENT);

	write_owned(brush, xasprintf("%s %s  ", text, label), INK_STRONG);
}

/* What a narrow box or column has no room for. */
static void draw_detail(const struct tui_state *state, struct brush brush)
{
	struct function_names names = state_function_at_cursor(state);
	uint32_t index = state->tree ? state_node_at_cursor(state) : 0;
	const struct call_node *node = index ? &state->tree->calls->nodes[index] : NULL;
	AUTO_FREE char *origin = xasprintf("  %s%s", node && node->is_inlined ? "inlined, " : "",
					   names.object ?: "");

	if (node && state->boxes) {
		write_share(&brush, state, node->total, "total");
		if (!state->tree->is_bottom_up)
			write_share(&brush, state, call_nodes_self(state->tree->calls, index),
				    "self");
	}
	if (!names.function)
		return;

	size_t room = brush_room(&brush);
	write_name(&brush, names.function, room - MIN(room / 3, text_width(origin)), INK_PLAIN);
	brush_write(&brush, origin, INK_DIM);
}

/* Pairs of a key and what it does, each after a blank. */
static const char *hints_for(const struct tui_state *state)
{
	const struct tui_page *page = state_page(state);
	struct function_names names = state_function_at_cursor(state);

	if (state->boxes)
		return "Enter:zoom v:view /:search a:code c:calls t:thread";
	if (state->tree)
		return "Enter:open *:hot-path v:view /:search a:code c:calls t:thread";
	switch (page->view->tab) {
	case TAB_CODE:
		return page->subject ? "]:next-hot Enter:follow /:search c:calls t:thread"
				     : "Enter:whole-function ]:next-hot /:search t:thread";
	case TAB_BRANCHES:
		return "Enter:code ]:next-table v:view /:search t:thread";
	case TAB_TYPES:
		return page->subject ? "/:search t:thread"
				     : "Enter:layout ]:next-table /:search t:thread";
	case TAB_THREADS:
		return "Enter:choose u:all v:view /:search";
	case TAB_DIFF:
		return "Enter:open v:view ]:next-table /:search x:old/new";
	case TAB_FUNCTIONS:
	case TAB_CALLS:
		if (!names.function)
			return names.object ? "Enter:choose v:view /:search t:thread"
					    : "v:view /:search t:thread";
		return "Enter:calls a:code v:view /:search t:thread f:focus";
	case TAB_INFO:
		return "v:view /:search";
	default:
		return "/:search";
	}
}

static void write_hints(struct brush *brush, const char *hints)
{
	for (size_t length; *hints; hints += length + strspn(hints + length, " ")) {
		int key_length = (int)strcspn(hints, ":");

		length = strcspn(hints, " ");
		if (length > brush_room(brush))
			return;
		write_owned(brush, xasprintf("%.*s", key_length, hints), INK_KEY);
		write_owned(
			brush,
			xasprintf(" %.*s", (int)length - key_length - 1, hints + key_length + 1),
			INK_PLAIN);
		brush->x += 2;
	}
}

static void draw_prompt(const struct tui_state *state, struct brush brush)
{
	static const char always[] = "?:help q:quit";
	struct brush right = brush;

	if (state->is_typing)
		write_owned(&brush, xasprintf("/%s_  ", state->search), INK_STRONG);
	if (state->message)
		brush_write(&brush, state->message, INK_WARM);
	if (state->is_typing || state->message)
		return;

	right.x = right.end_x - MIN(right.end_x, sizeof(always));
	brush.end_x = MAX(right.x, 2) - 2;
	write_hints(&right, always);
	if (arrlenu(state->pages) > 1)
		write_hints(&brush, "Esc:back");
	if (*state->search)
		write_hints(&brush, "n:next");
	if (state->source.update)
		write_hints(&brush, state->is_paused ? "p:resume s:stop" : "p:pause s:stop");
	write_hints(&brush, hints_for(state));
}

/* Notes would otherwise go unseen until the end. What the user has pointed at comes first. */
static void draw_detail_or_output(const struct tui_state *state, struct brush brush)
{
	if (state->has_new_output && !state_page(state)->mark &&
	    state_page(state)->view->tab != TAB_OUTPUT)
		write_owned(&brush, tui_last_output_line(state->config.output_fd), INK_WARM);
	else
		draw_detail(state, brush);
}

void tui_draw(const struct tui_state *state, const struct screen *screen)
{
	size_t above = count_bars(screen, BARS_ABOVE), last = screen_height(screen) - 1;
	struct brush first = screen_line(screen, 0);

	screen_erase(screen);
	if (above == BARS_ABOVE) {
		draw_summary(state, screen_line(screen, 1));
		draw_place(state, screen_line(screen, 2));
		draw_detail_or_output(state, screen_line(screen, last - 1));
	} else if (above) {
		draw_mode(state, &first);
	}
	if (above) {
		draw_tabs(state, first);
		draw_prompt(state, screen_line(screen, last));
	}
	tui_draw_body(state, screen, above);
	screen_flush(screen);
}

void tui_draw_busy(const struct screen *screen, const char *text)
{
	struct brush brush = screen_line(screen, screen_height(screen) - 1);

	brush_write(&brush, text, INK_WARM);
	brush_fill(&brush, INK_PLAIN);
	screen_flush(screen);
}
