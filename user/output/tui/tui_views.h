/* The tabs, and the views that a page can show. A new view is one more row. */
#pragma once

#include "analysis/view.h"

enum tui_tab {
	TAB_FUNCTIONS,
	TAB_TREE,
	TAB_FLAME,
	TAB_CODE,
	TAB_BRANCHES,
	TAB_TYPES,
	TAB_THREADS,
	TAB_INFO,
	TAB_OUTPUT,
	TAB_DIFF, /* only where there are two profiles */
	TAB_COUNT,

	/* Groups of views that are reached from other pages. */
	TAB_CALLS,
	TAB_HELP,
};

extern const char *const tui_tab_names[TAB_COUNT];

enum tui_view_trait {
	SHOWS_ALL_ROWS = 1, /* has tables as programs get them, with no limit */
	SHOWS_SUMMARY = 2,
	SHOWS_OUTLINE = 4, /* a tree that opens and closes */
	SHOWS_FLAME = 8,
	SHOWS_BOTTOM_UP = 16,
	NEEDS_CODE = 32,
	NEEDS_TYPES = 64,
};

struct tui_state;

/* For what analysis has no view of. It gets the current page's selection, options and report. */
struct view_part;
typedef int tui_filler(struct tui_state *state, const struct view_part *part, struct error *err);

struct tui_view {
	const char *name; /* among those of its tab */
	enum tui_tab tab;
	unsigned traits;
	view_fn *add_tables; /* or NULL */
	tui_filler *fill;    /* or NULL; runs after add_tables */
	const char *sort_keys;
	unsigned diff_parts;
};

/* The views of a tab stand together. The last row has no name. */
extern const struct tui_view tui_views[];

const struct tui_view *tui_view_of_tab(enum tui_tab tab);

/* The next of the same tab, going round. */
const struct tui_view *tui_view_after(const struct tui_view *view);

/* The one that shows what an option of the command line would print. */
const struct tui_view *tui_view_like(view_fn *add_tables);
