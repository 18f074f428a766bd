/*
 * What the terminal view shows, apart from how it is drawn: the source, the filters, a trail of
 * pages, and the contents of the last of them. A change marks contents as stale, and
 * state_settle() makes them again.
 */
#pragma once

#include <string.h>

#include "output/tui/tui.h"
#include "output/tui/tui_flame.h"
#include "output/tui/tui_sheet.h"
#include "output/tui/tui_tree.h"
#include "output/tui/tui_views.h"

/* A place that the user has gone to. It names things, since ids change with the samples. */
struct tui_page {
	const struct tui_view *view;
	char *subject, *object; /* a function or type, and the function's object; or NULL */
	size_t top;		/* rows in a table; 0 for the view's default */
	size_t cursor, scroll;	/* lines of the sheet, or a box and a depth of the flame graph */
	uint64_t mark;		/* the row or node that the cursor follows; 0 until it is moved */
	uint64_t zoom;		/* a node's key */
	struct idmap choices;	/* of an outline */
};

/* Each implies those before it. */
enum staleness {
	STALE_NOTHING,
	STALE_LAYOUT,
	STALE_REPORT,
	STALE_TREE,
	STALE_SELECTION,
};

/* Filters chosen here, which replace those of the command line. Each may be NULL. */
struct tui_filters {
	char *event, *tid, *comm, *object;
	char *focus, *focus_pattern;
};

struct tui_state {
	struct tui_config config;
	struct tui_source source;
	struct tui_filters filters;
	bool shows_old; /* of two profiles */
	bool is_paused, wants_update, wants_stop, wants_quit;
	uint64_t span_ns;

	struct tui_page *pages; /* each was reached from the one before */
	char search[128];
	bool is_typing;
	const char *message; /* static; shown until the next key */
	bool has_new_output; /* since the last key */

	size_t width, height; /* of the space for contents */
	const struct glyphs *glyphs;

	enum staleness staleness;
	bool has_hot_code, has_types;
	struct selection *selection; /* NULL if the filters do not suit the profile */
	struct report *summary, *report;
	struct selection *sides[SIDE_COUNT];
	struct diff *diff;	      /* of those two, for a report that borrows from it */
	struct keyed_tree *tree;      /* for an outline or a flame graph */
	struct sheet *sheet;	      /* either this */
	struct flame_cell_box *boxes; /* or these */
};

void state_init(struct tui_state *state, const struct tui_config *config);
void state_clear(struct tui_state *state);
void state_set_source(struct tui_state *state, const struct tui_source *source);
void state_clear_filters(struct tui_state *state);
void state_switch_side(struct tui_state *state);

/* Takes a running recording's latest samples. */
void state_update(struct tui_state *state);

static inline void state_spoil(struct tui_state *state, enum staleness staleness)
{
	state->staleness = MAX(state->staleness, staleness);
}

/* Afterwards the contents are current, and the cursor is on one of them and in sight. */
void state_settle(struct tui_state *state);

static inline struct tui_page *state_page(const struct tui_state *state)
{
	return &arrlast(state->pages);
}

static inline struct profile *state_profile(const struct tui_state *state)
{
	return state->shows_old ? state->source.old_profile : state->source.profile;
}

static inline int state_tab_count(const struct tui_state *state)
{
	return state->source.old_profile ? TAB_COUNT : TAB_DIFF;
}

/* These copy their strings. */
void state_push(struct tui_state *state, const struct tui_view *view, const char *subject,
		const char *object);
void state_pop(struct tui_state *state);
void state_open_tab(struct tui_state *state, enum tui_tab tab);

/* To a line of the sheet or a box of the flame graph, which it then follows. */
void state_move_cursor(struct tui_state *state, size_t cursor);

struct function_names {
	const char *function, *object; /* each NULL if not known */
};

struct function_names state_function_at_cursor(const struct tui_state *state);

/* In an outline or a flame graph; 0 if there is none. */
uint32_t state_node_at_cursor(const struct tui_state *state);

/* For each function, whether it is the page's subject. To be freed. */
bool *page_functions(const struct tui_page *page, const struct profile *profile);
