/*
 * A selection's stacks as a tree of functions, in which inlined functions are ordinary frames. The
 * other aggregations start from it, so that every view and export shows the same numbers.
 *
 * Each call is a node of a trie, and weights are kept for whole runs of calls, so the tree's size
 * depends on how many distinct stacks there are, and hardly on their depth. Runs are in preorder,
 * siblings heaviest first. Run 0 is the root alone, which stands for all samples and is no
 * function. So the children of run n are found by:
 *
 *	for (uint32_t child = n + 1; child < runs[n].end; child = runs[child].end)
 */
#pragma once

#include "analysis/functions.h"
#include "analysis/path_trie.h"
#include "analysis/selection.h"

/* Calls, each made by the one before, that all the same stacks pass through. */
struct call_run {
	struct weight total;  /* of those stacks */
	uint32_t first, last; /* calls */
	uint32_t end;	      /* the first run after its descendants */
	uint32_t depth;	      /* of its first call; 0 for the root */
};

_Static_assert(sizeof(struct call_run) <= 32, "a run must stay small");

#define call_run_for_each(call, run) for (uint32_t call = (run)->first; call <= (run)->last; call++)

static inline uint32_t call_run_length(const struct call_run *run)
{
	return run->last - run->first + 1;
}

static inline uint32_t call_run_depth(const struct call_run *run, uint32_t call)
{
	return run->depth + (call - run->first);
}

struct call_tree {
	const struct profile *profile;
	struct path_trie calls;
	struct call_run *runs; /* growable array */
	uint32_t call_count;   /* in those runs, without the root */
	uint32_t max_depth;
	uint32_t calls_left_out; /* at least; their own descendants were never visited */
};

/*
 * From callers down to callees. Unless it is NULL, `leaves` has room for each of the selection's
 * samples, and is given the run at whose last call each one's stack ends.
 */
struct call_tree *call_tree_new(const struct selection *selection, uint32_t *leaves);

/*
 * The bottom-up form of a top-down tree: the root's children are the sampled functions, and theirs
 * are their callers. Calls that weigh less than `min_period` are left out; with 0, the result can
 * have as many calls as all distinct stacks laid end to end.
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

/* A simpler top-down tree, in which such calls are one with their callers. */
struct call_tree *call_tree_fold(const struct call_tree *tree, unsigned folds);

typedef uint32_t function_label_fn(void *context, uint32_t function);

/*
 * Adds a tree's paths to a trie in which functions go by other labels, and so may merge. Returns,
 * for each run, the node at which it ends there; to be freed.
 */
uint32_t *call_tree_relabel(const struct call_tree *tree, struct path_trie *trie,
			    function_label_fn *label_of, void *context);

void call_tree_free(struct call_tree *tree);
DEFINE_AUTO(call_tree)

/* The weight of the stacks that end with a run. Takes time in proportion to its children. */
struct weight call_tree_self(const struct call_tree *tree, uint32_t run);

/* A function's label is two more than its id, which wraps FUNCTION_INCOMPLETE round to 0. */
#define FUNCTION_LABEL_OFFSET 2

/* A function, or FUNCTION_INCOMPLETE; none for the root. */
static inline uint32_t call_tree_function(const struct call_tree *tree, uint32_t call)
{
	return call ? path_trie_label(&tree->calls, call) - FUNCTION_LABEL_OFFSET : NO_ID;
}
