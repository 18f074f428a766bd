/*
 * A call tree spelled out with a node for each call, for a browser that must be able to move from
 * any call to its neighbours. Nodes are in preorder, siblings heaviest first, and node 0 is the
 * root. So the children of node n are found by:
 *
 *	for (uint32_t child = n + 1; child < nodes[n].end; child = nodes[child].end)
 */
#pragma once

#include "analysis/call_tree.h"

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

struct call_nodes {
	const struct profile *profile;
	struct call_node *nodes; /* growable array */
};

struct call_nodes *call_nodes_new(const struct call_tree *tree);
void call_nodes_free(struct call_nodes *calls);
DEFINE_AUTO(call_nodes)

/* The weight of the stacks that end at a node. Takes time in proportion to its children. */
struct weight call_nodes_self(const struct call_nodes *calls, uint32_t node);
