/*
 * Divides a prefix tree into runs, so that what is known of its nodes can be kept once for a run.
 *
 * A tree that grows a path at a time gives the new nodes of each path consecutive numbers. A run is
 * a stretch of such nodes, each the only child of the one before, with no path ending in its midst.
 * So there are about two runs for each distinct path, however deep the paths are.
 */
#pragma once

#include "base/ranked_set.h"
#include "profile/profile.h"

struct node_run {
	uint32_t first, last; /* nodes */
	uint32_t parent;      /* an earlier run, or none */
};

/* One that is all zeros is ready to be told where paths end. */
struct tree_runs {
	struct ranked_set last_nodes;
	struct node_run *items; /* growable array, in the order of their nodes */
};

#define AUTO_TREE_RUNS __attribute__((cleanup(tree_runs_clear)))

static inline void tree_runs_end_path(struct tree_runs *runs, uint32_t node)
{
	ranked_set_add(&runs->last_nodes, node);
}

/* One of these lists the runs, once all the ends of paths are known. */
struct path_trie;
void tree_runs_divide_trie(struct tree_runs *runs, const struct path_trie *trie);
void tree_runs_divide_stacks(struct tree_runs *runs, const struct profile *profile);

/* The run that holds a node. */
static inline uint32_t tree_runs_find(const struct tree_runs *runs, uint32_t node)
{
	return ranked_set_rank(&runs->last_nodes, node);
}

void tree_runs_clear(struct tree_runs *runs);
