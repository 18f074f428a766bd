#include "output/tui/tui_motion.h"

static const struct call_node *nodes_of(const struct tui_state *state)
{
	return state->tree->calls->nodes;
}

/* Down through the heaviest children, which come first, and stops at the last that has a box. */
static void move_in_flame(struct tui_state *state, int direction, size_t steps)
{
	const struct call_node *nodes = nodes_of(state);
	uint32_t node = state_node_at_cursor(state);
	uint32_t zoom = keyed_tree_find(state->tree, state_page(state)->zoom);
	size_t depth = nodes[node].depth;
	size_t goal = direction > 0 ? depth + steps : depth - MIN(depth, steps);

	if (depth < nodes[zoom].depth)
		node = zoom;
	while (nodes[node].depth > goal)
		node = nodes[node].parent;
	while (nodes[node].depth < goal && nodes[node].end > node + 1)
		node++;
	state_move_cursor(state, flame_cells_find(state->boxes, state->tree->calls, node));
}

static void move_by(struct tui_state *state, int direction, size_t steps)
{
	ptrdiff_t line = (ptrdiff_t)state_page(state)->cursor + direction * (ptrdiff_t)steps;

	if (state->boxes)
		move_in_flame(state, direction, steps);
	else
		state_move_cursor(state, sheet_stop(state->sheet, line, direction));
}

void move_by_line(struct tui_state *state, int direction)
{
	move_by(state, direction, 1);
}

void move_by_screen(struct tui_state *state, int direction)
{
	struct tui_page *page = state_page(state);
	size_t steps = MAX(state->height, 2) - 1;

	page->scroll =
		direction > 0 ? page->scroll + steps : page->scroll - MIN(page->scroll, steps);
	move_by(state, direction, steps);
}

void move_to_end(struct tui_state *state, int direction)
{
	move_by(state, direction, UINT32_MAX);
}

static void set_open(struct tui_state *state, uint32_t node, bool is_open)
{
	*idmap_slot(&state_page(state)->choices, state->tree->keys[node]) = is_open;
	state_spoil(state, STALE_REPORT);
}

static void move_to_node(struct tui_state *state, uint32_t node)
{
	struct tui_page *page = state_page(state);
	uint32_t parent = nodes_of(state)[node].parent;

	if (state->boxes) {
		if (state->boxes[flame_cells_find(state->boxes, state->tree->calls, node)].node !=
		    node)
			page->zoom = state->tree->keys[node];
		page->mark = state->tree->keys[node];
		state_spoil(state, STALE_LAYOUT);
		return;
	}
	for (; parent; parent = nodes_of(state)[parent].parent)
		set_open(state, parent, true);
	state_settle(state);
	for (size_t line = 0; line < arrlenu(state->sheet->lines); line++) {
		if (sheet_cell(state->sheet, line, NODE_KEY_COLUMN).address ==
		    state->tree->keys[node])
			state_move_cursor(state, line);
	}
}

static void move_in_outline(struct tui_state *state, int direction)
{
	uint32_t node = state_node_at_cursor(state);
	const struct call_node *at = &nodes_of(state)[node];
	bool is_open = keyed_tree_is_open(state->tree, node, &state_page(state)->choices);

	if (!node)
		return;
	if (direction > 0 && is_open)
		move_to_node(state, node + 1);
	else if (direction > 0 || is_open)
		set_open(state, node, direction > 0);
	else if (at->parent)
		move_to_node(state, at->parent);
}

void move_sideways(struct tui_state *state, int direction)
{
	size_t box = state_page(state)->cursor, next = box + direction;

	if (state->tree && !state->boxes)
		move_in_outline(state, direction);
	else if (next < arrlenu(state->boxes) &&
		 state->boxes[next].depth == state->boxes[box].depth)
		state_move_cursor(state, next);
}

void open_hot_path(struct tui_state *state, UNUSED int direction)
{
	uint32_t node = state->tree && !state->boxes ? state_node_at_cursor(state) : 0;

	for (; node && nodes_of(state)[node].end > node + 1; node++)
		set_open(state, node, true);
}

static bool is_landmark(const struct tui_state *state, size_t line)
{
	const struct sheet *sheet = state->sheet;

	if (state_page(state)->view->tab != TAB_CODE)
		return sheet->lines[line].kind == LINE_ROW && sheet->lines[line].row == 0;
	return ink_of_share(sheet_share(sheet, line)) != INK_PLAIN &&
	       sheet_is_kind(sheet, line, "instruction");
}

static bool is_match(const struct tui_state *state, size_t line)
{
	return sheet_matches(state->sheet, line, state->search);
}

/* Goes round at either end. */
static bool seek_line(struct tui_state *state, int direction,
		      bool (*is_wanted)(const struct tui_state *state, size_t line))
{
	size_t count = arrlenu(state->sheet->lines), line = state_page(state)->cursor + count;

	line += direction;
	for (size_t tried = 0; tried < count; tried++, line += direction ?: 1) {
		if (is_wanted(state, line % count)) {
			state_move_cursor(state, line % count);
			return true;
		}
	}
	return false;
}

void move_to_landmark(struct tui_state *state, int direction)
{
	if (state->sheet)
		seek_line(state, direction, is_landmark);
}

/* In a tree, matches come heaviest first, wherever they are. */
static bool seek_node(struct tui_state *state, int direction)
{
	AUTO_ARRAY uint32_t *found = keyed_tree_search(state->tree, state->search);
	uint32_t current = state_node_at_cursor(state);
	size_t count = arrlenu(found), next = 0;

	if (!count)
		return false;
	for (size_t i = 0; direction && i < count; i++) {
		if (found[i] == current)
			next = (i + count + direction) % count;
	}
	if (state->boxes) {
		state_page(state)->zoom = 0;
		state_spoil(state, STALE_LAYOUT);
		state_settle(state);
	}
	move_to_node(state, found[next]);
	return true;
}

void move_to_match(struct tui_state *state, int direction)
{
	if (*state->search &&
	    !(state->tree ? seek_node(state, direction) : seek_line(state, direction, is_match)))
		state->message = "No match";
}
