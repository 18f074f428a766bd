/*
 * What a flame graph is drawn from: one selection's call tree, or the trees of a diff's two sides
 * laid over each other by its pairing of functions. Borrows all names from its source.
 */
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/path_trie.h"
#include "analysis/tree_runs.h"

enum flame_kind {
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_NO_FUNCTION, /* the root, and the parent of cut stacks */
};

struct flame_label {
	const char *name, *object;
	enum flame_kind kind;
};

/* What passes through each node of a run. */
struct flame_load {
	struct weight total[SIDE_COUNT];
};

struct flame_side {
	const struct selection *selection;
	double scale;	  /* from a sum of periods to a cost; 1 outside a diff */
	uint32_t *leaves; /* for each selected sample, the run with which its stack ends */
};

struct flame {
	const struct diff *diff; /* or NULL, and then there is one side */
	struct flame_side sides[SIDE_COUNT];
	int side_count;
	bool is_waiting;	    /* it shows blocked time */
	struct flame_label *labels; /* growable array */
	struct path_trie nodes;	    /* with those labels; in preorder outside a diff */
	struct tree_runs runs;
	struct flame_load *loads; /* for each run */
};

struct flame *flame_new(const struct selection *selection);
struct flame *flame_of_diff(const struct diff *diff);
void flame_free(struct flame *flame);
DEFINE_AUTO(flame)

static inline double flame_cost(const struct flame *flame, const struct flame_load *load, int side)
{
	return flame->sides[side].scale * (double)load->total[side].period;
}

/* The command that was recorded; empty if that is not known. */
const char *flame_subject(const struct flame *flame);
