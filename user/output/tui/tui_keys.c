#include "output/tui/tui_keys.h"

#include <curses.h>

#include "base/clock.h"
#include "output/tui/tui_drill.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
	KEY_ESCAPE = 0x1b,
	KEY_RUBOUT = 0x7f,
};

static void go_back(struct tui_state *state, UNUSED int direction)
{
	const struct tui_filters *filters = &state->filters;

	if (arrlenu(state->pages) > 1)
		state_pop(state);
	else if (*state->search)
		state->search[0] = '\0';
	else if (filters->tid || filters->comm || filters->object || filters->focus)
		state_clear_filters(state);
	else if (state_page(state)->zoom)
		state_open_tab(state, TAB_FLAME);
	else
		state->message = "This is the top; q quits";
}

static void next_tab(struct tui_state *state, int direction)
{
	int count = state_tab_count(state);

	state_open_tab(state, ((int)state->pages[0].view->tab + count + direction) % count);
}

static void next_view(struct tui_state *state, UNUSED int direction)
{
	struct tui_page *page = state_page(state);

	page->view = tui_view_after(page->view);
	page->mark = page->zoom = page->scroll = 0;
	idmap_clear(&page->choices);
	state_spoil(state, STALE_TREE);
}

/* Opens a page over the present one, or closes it again. */
static void visit(struct tui_state *state, enum tui_tab tab)
{
	if (state_page(state)->view->tab != tab)
		state_push(state, tui_view_of_tab(tab), NULL, NULL);
	else if (arrlenu(state->pages) > 1)
		state_pop(state);
}

static void visit_help(struct tui_state *state, UNUSED int direction)
{
	visit(state, TAB_HELP);
}

static void visit_threads(struct tui_state *state, UNUSED int direction)
{
	visit(state, TAB_THREADS);
}

static void start_search(struct tui_state *state, UNUSED int direction)
{
	state->search[0] = '\0';
	state->is_typing = true;
}

static void clear_filters(struct tui_state *state, UNUSED int direction)
{
	state_clear_filters(state);
}

static void next_event(struct tui_state *state, UNUSED int direction)
{
	const struct profile *profile = state_profile(state);
	size_t count = arrlenu(profile->events);
	size_t next = state->selection ? state->selection->event + 1 : 0;

	if (count < 2) {
		state->message = "There is no other event";
		return;
	}
	free(state->filters.event);
	state->filters.event = xstrdup(profile_string(profile, profile->events[next % count].name));
	state_spoil(state, STALE_SELECTION);
}

static void switch_side(struct tui_state *state, UNUSED int direction)
{
	if (state->source.old_profile)
		state_switch_side(state);
	else
		state->message = "There is only one profile; --diff compares two";
}

static bool is_recording(struct tui_state *state)
{
	if (!state->source.update)
		state->message = "Nothing is being recorded";
	return state->source.update;
}

static void toggle_pause(struct tui_state *state, UNUSED int direction)
{
	if (is_recording(state))
		state->is_paused = !state->is_paused;
}

static void next_span(struct tui_state *state, UNUSED int direction)
{
	uint64_t seconds = state->span_ns / NS_PER_SECOND;

	if (!is_recording(state))
		return;
	state->span_ns = (seconds < 10 ? 10 : seconds < 60 ? 60 : 2) * NS_PER_SECOND;
	state->is_paused = false;
	state->wants_update = true;
}

static void stop_recording(struct tui_state *state, UNUSED int direction)
{
	state->wants_stop = is_recording(state);
}

static void quit(struct tui_state *state, UNUSED int direction)
{
	state->wants_quit = true;
}

struct key_binding {
	const char *label, *help;
	tui_action *action;
	int onwards[3], backwards[3];
};

static const struct key_binding bindings[] = {
	{ "1-9 0 Tab", "Go to a tab; Shift-Tab goes back", next_tab, { '\t' }, { KEY_BTAB } },
	{ "v", "The next view of this page", next_view, .onwards = { 'v' } },
	{ "Enter", "Drill down: open, zoom, follow a jump, choose a thread", drill_down,
	  .onwards = { '\n', '\r', KEY_ENTER } },
	{ "Esc", "Go back; at the top, clear the search and filters", go_back,
	  .onwards = { KEY_ESCAPE, KEY_BACKSPACE, KEY_RUBOUT } },
	{ "Up Down k j", "Move", move_by_line, { KEY_DOWN, 'j' }, { KEY_UP, 'k' } },
	{ "Left Right h l",
	  "Close and open a tree; move along a flame graph",
	  move_sideways,
	  { KEY_RIGHT, 'l', '+' },
	  { KEY_LEFT, 'h', '-' } },
	{ "PgUp PgDn",
	  "Move by a screen",
	  move_by_screen,
	  { KEY_NPAGE, CONTROL('f') },
	  { KEY_PPAGE, CONTROL('b') } },
	{ "Home End g G", "Move to either end", move_to_end, { KEY_END, 'G' }, { KEY_HOME, 'g' } },
	{ "[ ]",
	  "The previous or next table, or hot instruction",
	  move_to_landmark,
	  { ']' },
	  { '[' } },
	{ "*", "Open a tree along its hottest path", open_hot_path, .onwards = { '*' } },
	{ "c", "The function's callers and callees", drill_to_calls, .onwards = { 'c' } },
	{ "a", "The function's annotated code", drill_to_code, .onwards = { 'a' } },
	{ "/", "Search", start_search, .onwards = { '/' } },
	{ "n N", "The next or previous match", move_to_match, { 'n' }, { 'N' } },
	{ "t", "Keep only one thread or command", visit_threads, .onwards = { 't' } },
	{ "f", "Keep only the stacks that hold the function", focus_on_function,
	  .onwards = { 'f' } },
	{ "u", "Undo those filters", clear_filters, .onwards = { 'u' } },
	{ "e", "The next event, or blocked time", next_event, .onwards = { 'e' } },
	{ "x", "With --diff: show the other profile in the other tabs", switch_side,
	  .onwards = { 'x' } },
	{ "p Space", "Live: pause the display; the recording goes on", toggle_pause,
	  .onwards = { 'p', ' ' } },
	{ "w", "Live: show the last 10, 60 or 2 seconds", next_span, .onwards = { 'w' } },
	{ "s", "Live: stop, save, and browse the whole recording", stop_recording,
	  .onwards = { 's' } },
	{ "? F1", "This help", visit_help, .onwards = { '?', KEY_F(1) } },
	{ "q Ctrl-C", "Quit; a recording is stopped and saved", quit,
	  .onwards = { 'q', KEY_F(10) } },
};

/* Returns false for a key that ends the typing and then has its usual effect. */
static bool type_into_search(struct tui_state *state, int key)
{
	size_t length = strlen(state->search);

	if (key == KEY_BACKSPACE || key == KEY_RUBOUT || key == CONTROL('h')) {
		while (length && (state->search[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX) {
		if (length + 1 < sizeof(state->search))
			state->search[length++] = (char)key;
	} else {
		state->is_typing = false;
		if (key == KEY_ESCAPE)
			state->search[0] = '\0';
		if (key == '\n' && state->tree)
			move_to_match(state, 0);
		return key == KEY_ESCAPE || key == '\n';
	}
	state->search[length] = '\0';

	/* A tree would be opened or zoomed for each half-typed name. */
	if (!state->tree)
		move_to_match(state, 0);
	return true;
}

void tui_press(struct tui_state *state, int key)
{
	int tab = key == '0' ? TAB_DIFF : key - '1';

	state->message = NULL;
	state->has_new_output = false;
	if (!key || (state->is_typing && type_into_search(state, key)))
		return;
	if (key >= '0' && key <= '9' && tab < state_tab_count(state))
		state_open_tab(state, tab);
	for (const struct key_binding *at = bindings; at < bindings + ARRAY_SIZE(bindings); at++) {
		for (size_t i = 0; i < ARRAY_SIZE(at->onwards); i++) {
			if (key == at->onwards[i] || key == at->backwards[i])
				at->action(state, key == at->onwards[i] ? 1 : -1);
		}
	}
}

int tui_add_help(UNUSED struct tui_state *state, const struct view_part *part,
		 UNUSED struct error *err)
{
	static const struct column columns[] = {
		{ "keys", "Keys", 0 },
		{ NULL, "Action", COLUMN_SHRINK | COLUMN_CODE },
	};
	struct table *table =
		report_add_table(part->report, NULL, "", columns, ARRAY_SIZE(columns));

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		table_add_row(table, (struct cell[]){ text_cell(bindings[i].label),
						      text_cell(bindings[i].help) });
	return 0;
}
