/*
 * A call tree to be browsed. Each node has a key made from the names on its path, which outlasts
 * the tree, so that the cursor and what was opened stay in place as samples come and go.
 */
#pragma once

#include "analysis/call_nodes.h"
#include "analysis/view_parts.h"

#define NODE_KEY_COLUMN "node"

struct keyed_tree {
	struct call_nodes *calls;
	uint64_t *keys; /* for each node; the root's is 0 */
	bool is_bottom_up;
};

struct keyed_tree *keyed_tree_new(const struct call_tree *source, bool is_bottom_up);
void keyed_tree_free(struct keyed_tree *tree);

/* The root if no node has the key. */
uint32_t keyed_tree_find(const struct keyed_tree *tree, uint64_t key);

/* Whether its function's name holds the text, in either case. Nothing matches an empty one. */
bool keyed_tree_matches(const struct keyed_tree *tree, uint32_t node, const char *wanted);

/* The matching nodes, heaviest first: a growable array, to be freed. */
uint32_t *keyed_tree_search(const struct keyed_tree *tree, const char *wanted);

/* `choices` maps a key to whether the user opened it. Without a choice, hot nodes are open. */
bool keyed_tree_is_open(const struct keyed_tree *tree, uint32_t node, const struct idmap *choices);

/* Adds a table of the nodes whose ancestors are all open. */
void keyed_tree_add_outline(const struct keyed_tree *tree, const struct idmap *choices,
			    const struct view_part *part);
