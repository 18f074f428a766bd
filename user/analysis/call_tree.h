/*
 * A selection's stacks as a tree of functions, in which inlined functions are ordinary frames. The
 * other aggregations start from it, so that every view and export shows the same numbers.
 *
 * Nodes are in preorder, siblings heaviest first. Node 0 is the root, which stands for all samples
 * and is no function. So the children of node n are found by:
 *
 *	for (uint32_t child = n + 1; child < nodes[n].end; child = nodes[child].end)
 */
#pragma once

#include "analysis/selection.h"

/* In place of a function: the parent of all stacks that did not reach their root. */
#define FUNCTION_INCOMPLETE (NO_ID - 1)

/* What is shown for a name that is not known. */
#define UNKNOWN_NAME "[unknown]"

struct call_node {
	struct weight total;	   /* with its descendants */
	uint32_t function;	   /* functions, or FUNCTION_INCOMPLETE; none for the root */
	uint32_t parent;	   /* none for the root */
	uint32_t end;		   /* the first node after its descendants */
	uint32_t depth : 30;	   /* 0 for the root */
	uint32_t is_inlined : 1;   /* into its caller, in every stack that passes here */
	uint32_t is_recursive : 1; /* recursion was folded into it */
};

_Static_assert(sizeof(struct call_node) <= 32, "a call-tree node must stay small");

struct call_tree {
	const struct profile *profile;
	struct call_node *nodes; /* growable array */
	uint32_t max_depth;
	uint32_t nodes_left_out; /* at least; their own descendants were never visited */
};

/*
 * From callers down to callees. Unless it is NULL, `leaves` has room for each of the selection's
 * samples, and is given the node at which each one's stack ends.
 */
struct call_tree *call_tree_new(const struct selection *selection, uint32_t *leaves);

/*
 * The bottom-up form of a top-down tree: the root's children are the sampled functions, and theirs
 * are their callers. Nodes that weigh less than `min_period` are left out; with 0, the result can
 * be as large as all distinct stacks laid end to end.
 */
struct call_tree *call_tree_bottom_up(const struct call_tree *tree, uint64_t min_period);

/*
 * The same, upwards from chosen functions, whether they were sampled or further up the stack. A
 * stack counts once, at the outermost of them. `is_chosen` is indexed by function.
 */
struct call_tree *call_tree_callers(const struct call_tree *tree, const bool *is_chosen,
				    uint64_t min_period);

enum call_fold {
	FOLD_RECURSION = 1, /* repeats of a call of itself, or of a short cycle of calls */
	FOLD_KERNEL = 2,    /* the kernel's work for a user-space function */
};

/* A simpler top-down tree, in which such nodes are one with their callers. */
struct call_tree *call_tree_fold(const struct call_tree *tree, unsigned folds);

void call_tree_free(struct call_tree *tree);
DEFINE_AUTO(call_tree)

/* The weight of the stacks that end at a node. Takes time in proportion to its children. */
struct weight call_tree_self(const struct call_tree *tree, uint32_t node);

/* These accept FUNCTION_INCOMPLETE, which has the name "[incomplete]" and an empty object name. */
const char *function_name(const struct profile *profile, uint32_t function);
const char *function_object_name(const struct profile *profile, uint32_t function);
bool function_is_kernel(const struct profile *profile, uint32_t function);

/* By name, then by object: what breaks ties of weight. */
int function_compare(const struct profile *profile, uint32_t a, uint32_t b);
