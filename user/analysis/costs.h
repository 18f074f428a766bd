/*
 * Flat summaries of a top-down call tree. Each is a growable array that the caller frees, heaviest
 * first, with ties broken by name. A stack counts once in any one row, however it recurses.
 */
#pragma once

#include "analysis/call_tree.h"

struct function_cost {
	struct weight self, total;
	uint32_t function; /* functions */
};

/* Every function on any stack, by self and then by total. */
struct function_cost *costs_by_function(const struct call_tree *tree);

struct call_cost {
	struct weight weight; /* of the stacks that hold this call */
	uint32_t function;    /* at the call's other end; a caller may be FUNCTION_INCOMPLETE */
};

struct call_cost *costs_of_callers(const struct call_tree *tree, uint32_t function);
struct call_cost *costs_of_callees(const struct call_tree *tree, uint32_t function);

struct path_cost {
	struct weight weight;
	uint32_t leaf; /* the run of the tree with whose last call it ends */
};

/* The first `limit` distinct sequences of functions that were sampled, and how many there are. */
struct path_cost *costs_of_heaviest_paths(const struct call_tree *tree, size_t limit,
					  size_t *count);
