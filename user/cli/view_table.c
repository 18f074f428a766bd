#include "cli/view_table.h"

const struct view functions_view = { .add_tables = view_functions, .traits = VIEW_TAKES_DIFF };
const struct view sorted_view = { { .name = "sort" }, view_sorted, VIEW_TAKES_SORT };

const struct view named_views[] = {
	{ { "tree", .doc = "The call tree, from the root" }, view_tree, 0 },
	{ { "callers", .arg = "FUNCTION", .doc = "Who calls a function" }, view_callers, 0 },
	{ { "annotate", .arg = "FUNCTION", OPTION_ARG_OPTIONAL,
	    "Source and instructions, with their shares" },
	  view_annotate,
	  VIEW_NEEDS_CODE | VIEW_OF_FUNCTION },
	{ { "samples", .doc = "Every sample, in time order" }, view_samples, VIEW_NEEDS_LINES },
	{ { "info", .doc = "How, where and when it was recorded" }, view_info, VIEW_WITHOUT_NAMES },
	{ { "branch", .doc = "Taken branches, loops and hot blocks" },
	  view_branch,
	  VIEW_NEEDS_BRANCHES | VIEW_NEEDS_CODE | VIEW_TAKES_DIFF },
	{ { "blocks", .doc = "Hot basic blocks" }, view_blocks, VIEW_NEEDS_CODE | VIEW_TAKES_DIFF },
	{ { "branch-history", .doc = "Call chains with branch statistics" },
	  view_branch_history,
	  VIEW_NEEDS_BRANCHES | VIEW_NEEDS_CODE | VIEW_TAKES_DIFF },
	{ { "types", .arg = "TYPE", OPTION_ARG_OPTIONAL,
	    "Data types and fields, or one type's layout" },
	  view_types,
	  VIEW_NEEDS_TYPES | VIEW_TAKES_SORT | VIEW_WITHOUT_NAMES },
	{},
};
