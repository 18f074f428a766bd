/* A call tree while it grows: its calls, and the weights of the paths that end at them. */
#pragma once

#include "analysis/call_tree.h"

struct path_end {
	struct weight weight;
	uint32_t call; /* several may end at the same one */
};

struct call_draft {
	struct call_tree *tree; /* without runs so far */
	struct path_end *ends;	/* growable array */
};

struct call_draft call_draft_of(const struct profile *profile);

static inline uint32_t call_draft_child(struct call_draft *draft, uint32_t parent,
					uint32_t function, bool is_inlined)
{
	return path_trie_child(&draft->tree->calls, parent, function + FUNCTION_LABEL_OFFSET,
			       is_inlined);
}

static inline void call_draft_end_path(struct call_draft *draft, uint32_t call,
				       struct weight weight)
{
	arrput(draft->ends, ((struct path_end){ weight, call }));
}

/*
 * Sums the weights and puts the runs in order, leaving out those that weigh less than `min_period`.
 * Unless it is NULL, `run_of_end` is given the run of each of the draft's ends.
 */
struct call_tree *call_draft_finish(struct call_draft *draft, uint64_t min_period,
				    uint32_t *run_of_end);
