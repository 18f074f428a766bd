/* The views that the command line offers. A new view is one more row. */
#pragma once

#include <argp.h>

#include "analysis/view.h"

enum view_trait {
	VIEW_NEEDS_BRANCHES = 1, /* a recording for it takes branch records with every sample */
	VIEW_NEEDS_TYPES = 2,	 /* reads data accesses, for which a recording samples registers */
	VIEW_TAKES_SORT = 4,	 /* goes with --sort and --hierarchy */
	VIEW_TAKES_DIFF = 8,	 /* goes with --diff */
	VIEW_NEEDS_CODE = 16,	 /* reads the machine code of hot functions */
	VIEW_OF_FUNCTION = 32,	 /* or of the function that is its subject */
	VIEW_WITHOUT_NAMES = 64, /* shows no functions or lines, unless --sort asks for them */
	VIEW_NEEDS_LINES = 128,	 /* shows source lines, though it reads no code */
};

struct view {
	struct argp_option option; /* that asks for it; its argument is the view's subject */
	view_fn *add_tables;
	unsigned traits;
};

/* Ends with an empty row. */
extern const struct view named_views[];

/* The views that no option names: the default, and the one that --sort implies. */
extern const struct view functions_view, sorted_view;
