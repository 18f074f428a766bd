#include "output/tui/tui_drill.h"

#include <inttypes.h>

enum {
	MORE_ROWS_FACTOR = 4
};

static bool find_function(struct tui_state *state, struct function_names *out)
{
	*out = state_function_at_cursor(state);
	if (!out->function)
		state->message = "There is no function under the cursor";
	return out->function;
}

void drill_to_calls(struct tui_state *state, UNUSED int direction)
{
	struct function_names names;

	if (find_function(state, &names))
		state_push(state, tui_view_of_tab(TAB_CALLS), names.function, names.object);
}

static bool move_to_address(struct tui_state *state, struct cell address)
{
	const struct sheet *sheet = state->sheet;

	for (size_t line = 0; address.kind == CELL_ADDRESS && line < arrlenu(sheet->lines);
	     line++) {
		if (sheet_is_kind(sheet, line, "instruction") &&
		    sheet_cell(sheet, line, "address").address == address.address) {
			state_move_cursor(state, line);
			return true;
		}
	}
	return false;
}

static bool open_code(struct tui_state *state, const char *function, struct cell address)
{
	state_push(state, tui_view_of_tab(TAB_CODE), function, NULL);
	state_settle(state);
	return move_to_address(state, address);
}

/* Of the instruction, branch, block or loop on a line. */
static struct cell address_at(const struct sheet *sheet, size_t line)
{
	static const char *const keys[] = { "address", "from_address", "start", "header" };
	struct cell address = NULL_CELL;

	for (size_t i = 0; sheet && address.kind != CELL_ADDRESS && i < ARRAY_SIZE(keys); i++)
		address = sheet_cell(sheet, line, keys[i]);
	return address;
}

void drill_to_code(struct tui_state *state, UNUSED int direction)
{
	struct function_names names;

	if (find_function(state, &names))
		open_code(state, names.function,
			  address_at(state->sheet, state_page(state)->cursor));
}

/* The function that saved code calls or jumps out to at an address, or NULL. */
static const char *target_name(const struct profile *profile, const char *object, uint64_t addr)
{
	array_for_each(id, profile->code_locations) {
		uint32_t function = profile_outer_frame(profile, *id)->function;

		if (profile->locations[*id].addr == addr &&
		    strcmp(function_object_name(profile, function), object ?: "") == 0)
			return function_name(profile, function);
	}
	return NULL;
}

/* From the summary of a hot source line to the hottest of its instructions. */
static void move_to_source_line(struct tui_state *state)
{
	const struct sheet *sheet = state->sheet;
	size_t from = state_page(state)->cursor, best = from;
	uint64_t number = sheet_cell(sheet, from, "line").count;
	const char *file = sheet_text(sheet, from, "file");

	for (size_t line = from; line < arrlenu(sheet->lines); line++) {
		if (sheet_is_kind(sheet, line, "instruction") &&
		    sheet_text(sheet, line, "file") == file &&
		    sheet_cell(sheet, line, "line").count == number &&
		    (best == from || sheet_share(sheet, line) > sheet_share(sheet, best)))
			best = line;
	}
	state_move_cursor(state, best);
}

static void follow_code(struct tui_state *state)
{
	const struct tui_page *page = state_page(state);
	struct cell target = sheet_cell(state->sheet, page->cursor, "target");

	if (sheet_is_kind(state->sheet, page->cursor, "line")) {
		move_to_source_line(state);
	} else if (target.kind == CELL_ADDRESS) {
		const char *name =
			target_name(state_profile(state), state_function_at_cursor(state).object,
				    target.address);

		/* A jump gets a page too, so that Esc returns from it. */
		if (open_code(state, page->subject, target) || !name)
			return;
		state_pop(state);
		open_code(state, name, target);
	}
}

static void choose_thread(struct tui_state *state)
{
	size_t line = state_page(state)->cursor;
	struct cell tid = sheet_cell(state->sheet, line, "tid");
	const char *comm = sheet_text(state->sheet, line, "comm");

	if (tid.kind != CELL_COUNT && !comm)
		return;
	free(TAKE(state->filters.tid));
	free(TAKE(state->filters.comm));
	if (tid.kind == CELL_COUNT)
		state->filters.tid = xasprintf("%" PRIu64, tid.count);
	else
		state->filters.comm = xstrdup(comm);
	if (arrlenu(state->pages) > 1)
		state_pop(state);
	else
		state_open_tab(state, TAB_FUNCTIONS);
	state_spoil(state, STALE_SELECTION);
}

static void choose_object(struct tui_state *state)
{
	const char *object = state_function_at_cursor(state).object;

	if (!object || state_page(state)->view->tab != TAB_FUNCTIONS)
		return;
	free(state->filters.object);
	state->filters.object = xstrdup(object);
	state_open_tab(state, TAB_FUNCTIONS);
	state_spoil(state, STALE_SELECTION);
}

static void zoom_flame(struct tui_state *state)
{
	uint64_t key = state->tree->keys[state_node_at_cursor(state)];

	if (key == state_page(state)->zoom)
		return;
	state_push(state, state_page(state)->view, NULL, NULL);
	state_page(state)->zoom = state_page(state)->mark = key;
}

static void show_more_rows(struct tui_state *state)
{
	struct tui_page *page = state_page(state);
	const struct sheet_line *line = &state->sheet->lines[page->cursor];
	const struct table *table = state->sheet->tables[line->table].table;

	page->top = MAX(page->top, MAX(arrlenu(table->rows), 1) * MORE_ROWS_FACTOR);
	state_move_cursor(state, sheet_stop(state->sheet, (ptrdiff_t)page->cursor - 1, -1));
	state_spoil(state, STALE_REPORT);
}

static void drill_from_row(struct tui_state *state)
{
	const struct tui_page *page = state_page(state);
	const char *function = state_function_at_cursor(state).function;
	const char *type = sheet_text(state->sheet, page->cursor, "type");
	enum tui_tab tab = page->view->tab;

	if (tab == TAB_THREADS)
		choose_thread(state);
	else if (tab == TAB_CODE && page->subject)
		follow_code(state);
	else if (type && tab != TAB_BRANCHES && !page->subject)
		state_push(state, tui_view_of_tab(TAB_TYPES), type, NULL);
	else if (!function)
		choose_object(state);
	else if ((page->view->traits & NEEDS_CODE) || (page->view->diff_parts & DIFF_BLOCKS) ||
		 (tab == TAB_CALLS && strcmp(function, page->subject) == 0))
		drill_to_code(state, 0);
	else
		drill_to_calls(state, 0);
}

void drill_down(struct tui_state *state, UNUSED int direction)
{
	const struct tui_page *page = state_page(state);
	uint32_t node = state->tree ? state_node_at_cursor(state) : 0;

	if (state->tree && state->boxes)
		zoom_flame(state);
	else if (state->sheet->lines[page->cursor].kind == LINE_MORE)
		show_more_rows(state);
	else if (node && state->tree->calls->nodes[node].end > node + 1)
		move_sideways(state,
			      keyed_tree_is_open(state->tree, node, &page->choices) ? -1 : 1);
	else
		drill_from_row(state);
}

/* A regular expression for exactly this name. */
static char *pattern_for(const char *name)
{
	char *pattern = xcalloc(2 * strlen(name) + sizeof("^$"), 1), *out = pattern;

	*out++ = '^';
	for (; *name; name++) {
		if (strchr("\\^$.[|()*+?{", *name))
			*out++ = '\\';
		*out++ = *name;
	}
	*out = '$';
	return pattern;
}

void focus_on_function(struct tui_state *state, UNUSED int direction)
{
	struct function_names names;

	if (!find_function(state, &names))
		return;
	free(state->filters.focus);
	free(state->filters.focus_pattern);
	state->filters.focus = xstrdup(names.function);
	state->filters.focus_pattern = pattern_for(names.function);
	state_spoil(state, STALE_SELECTION);
}
