/* Trees that lead from functions up to their callers. */
#include "analysis/call_draft.h"

/* Some weight on its way up a top-down tree, and so down a bottom-up one. */
struct climber {
	struct weight weight;
	uint32_t from, to; /* calls of the two trees */
};

/* The climbers that have reached one call of the bottom-up tree. */
struct climbing_party {
	uint64_t period;
	uint32_t size;
};

static void take_step(const struct call_tree *tree, struct call_draft *draft,
		      struct climber *climber)
{
	const struct path_trie *calls = &tree->calls;

	climber->to = call_draft_child(draft, climber->to, call_tree_function(tree, climber->from),
				       path_trie_has_mark(calls, climber->from, PATH_INLINED));
	if (path_trie_has_mark(calls, climber->from, PATH_RECURSIVE))
		path_trie_mark_recursive(&draft->tree->calls, climber->to);
	climber->from = path_trie_parent(calls, climber->from);
}

/*
 * All climb one level, so that a call's weight is known before any go on from it. One that finds
 * itself alone goes on to the top, which keeps its calls in one run. Returns how many remain.
 */
static size_t climb_level(const struct call_tree *tree, struct call_draft *draft,
			  struct climber *climbers, size_t count, uint64_t min_period)
{
	uint32_t first_call = draft->tree->calls.count; /* all calls of this level are new */
	AUTO_FREE struct climbing_party *parties = xcalloc(count, sizeof(*parties));
	size_t kept = 0;

	for (struct climber *climber = climbers; climber < climbers + count; climber++) {
		take_step(tree, draft, climber);
		parties[climber->to - first_call].period += climber->weight.period;
		parties[climber->to - first_call].size++;
	}
	for (struct climber *climber = climbers; climber < climbers + count; climber++) {
		const struct climbing_party *party = &parties[climber->to - first_call];
		bool goes_on = party->period >= min_period;

		while (goes_on && party->size == 1 && climber->from)
			take_step(tree, draft, climber);
		if (goes_on && climber->from)
			climbers[kept++] = *climber;
		else
			call_draft_end_path(draft, climber->to, climber->weight);
	}
	return kept;
}

static struct call_tree *climb(const struct call_tree *tree, struct climber *climbers,
			       uint64_t min_period)
{
	struct call_draft draft = call_draft_of(tree->profile);

	for (size_t count = arrlenu(climbers); count;)
		count = climb_level(tree, &draft, climbers, count, min_period);
	return call_draft_finish(&draft, min_period, NULL);
}

struct call_tree *call_tree_bottom_up(const struct call_tree *tree, uint64_t min_period)
{
	AUTO_ARRAY struct climber *climbers = NULL;

	for (uint32_t i = 1; i < arrlenu(tree->runs); i++) {
		struct weight self = call_tree_self(tree, i);

		if (self.samples || self.period)
			arrput(climbers, ((struct climber){ self, tree->runs[i].last, 0 }));
	}
	return climb(tree, climbers, min_period);
}

/* 0 if the run has none. */
static uint32_t first_chosen_call(const struct call_tree *tree, const struct call_run *run,
				  const bool *is_chosen)
{
	call_run_for_each(call, run) {
		uint32_t function = call_tree_function(tree, call);

		if (function != FUNCTION_INCOMPLETE && is_chosen[function])
			return call;
	}
	return 0;
}

struct call_tree *call_tree_callers(const struct call_tree *tree, const bool *is_chosen,
				    uint64_t min_period)
{
	AUTO_ARRAY struct climber *climbers = NULL;

	for (uint32_t i = 1; i < arrlenu(tree->runs);) {
		const struct call_run *run = &tree->runs[i];
		uint32_t call = first_chosen_call(tree, run, is_chosen);

		if (call)
			arrput(climbers, ((struct climber){ run->total, call, 0 }));
		i = call ? run->end : i + 1;
	}
	return climb(tree, climbers, min_period);
}
