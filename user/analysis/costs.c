#include "analysis/costs.h"

/*
 * In preorder, a subtree is a range of runs. So a stack is counted once if each tally skips the
 * runs before the end of the last subtree that it counted.
 */
struct cost_tally {
	uint32_t row; /* counting from 1 */
	uint32_t counted_to;
};

/* One for each function, and a last one for FUNCTION_INCOMPLETE. */
static struct cost_tally *tallies_new(const struct profile *profile)
{
	return xcalloc(arrlenu(profile->functions) + 1, sizeof(struct cost_tally));
}

static void count_once(struct cost_tally *tally, const struct call_tree *tree, uint32_t run,
		       struct weight *sum)
{
	if (run < tally->counted_to)
		return;
	weight_merge(sum, tree->runs[run].total);
	tally->counted_to = tree->runs[run].end;
}

static int compare_functions(const void *a, const void *b, void *profile)
{
	const struct function_cost *x = a, *y = b;
	int order = weight_compare(x->self, y->self) ?: weight_compare(x->total, y->total);

	return order ?: function_compare(profile, x->function, y->function);
}

struct function_cost *costs_by_function(const struct call_tree *tree)
{
	AUTO_FREE struct cost_tally *tallies = tallies_new(tree->profile);
	struct function_cost *costs = NULL;

	for (uint32_t i = 1; i < arrlenu(tree->runs); i++) {
		call_run_for_each(call, &tree->runs[i]) {
			uint32_t function = call_tree_function(tree, call);

			if (function == FUNCTION_INCOMPLETE)
				continue;
			struct cost_tally *tally = &tallies[function];
			if (!costs || !tally->row) {
				arrput(costs, (struct function_cost){ .function = function });
				tally->row = arrlenu(costs);
			}
			if (call == tree->runs[i].last)
				weight_merge(&costs[tally->row - 1].self, call_tree_self(tree, i));
			count_once(tally, tree, i, &costs[tally->row - 1].total);
		}
	}
	array_sort_with(costs, compare_functions, tree->profile);
	return costs;
}

static int compare_calls(const void *a, const void *b, void *profile)
{
	const struct call_cost *x = a, *y = b;

	return weight_compare(x->weight, y->weight)
		       ?: function_compare(profile, x->function, y->function);
}

static struct call_cost *costs_of_calls(const struct call_tree *tree, uint32_t function,
					bool is_callee)
{
	AUTO_FREE struct cost_tally *tallies = tallies_new(tree->profile);
	struct call_cost *costs = NULL;

	for (uint32_t i = 1; i < arrlenu(tree->runs); i++) {
		call_run_for_each(call, &tree->runs[i]) {
			uint32_t callee = call_tree_function(tree, call);
			uint32_t caller =
				call_tree_function(tree, path_trie_parent(&tree->calls, call));
			uint32_t other = is_callee ? caller : callee;

			if (caller == NO_ID || function != (is_callee ? callee : caller))
				continue;
			struct cost_tally *tally =
				&tallies[MIN(other, arrlenu(tree->profile->functions))];
			if (!costs || !tally->row) {
				arrput(costs, (struct call_cost){ .function = other });
				tally->row = arrlenu(costs);
			}
			count_once(tally, tree, i, &costs[tally->row - 1].weight);
		}
	}
	array_sort_with(costs, compare_calls, tree->profile);
	return costs;
}

struct call_cost *costs_of_callers(const struct call_tree *tree, uint32_t function)
{
	return costs_of_calls(tree, function, true);
}

struct call_cost *costs_of_callees(const struct call_tree *tree, uint32_t function)
{
	return costs_of_calls(tree, function, false);
}

/* The tree's own order has already broken ties by name. */
static int compare_paths(const void *a, const void *b)
{
	const struct path_cost *x = a, *y = b;

	return weight_compare(x->weight, y->weight) ?: COMPARE(x->leaf, y->leaf);
}

static void keep_heaviest(struct path_cost *costs, size_t limit)
{
	array_sort(costs, compare_paths);
	if (arrlenu(costs) > limit)
		arrdeln(costs, limit, arrlenu(costs) - limit);
}

struct path_cost *costs_of_heaviest_paths(const struct call_tree *tree, size_t limit, size_t *count)
{
	struct path_cost *costs = NULL;
	uint64_t min_period = 0;

	*count = 0;
	for (uint32_t i = 1; i < arrlenu(tree->runs); i++) {
		struct weight self = call_tree_self(tree, i);

		if (!self.samples && !self.period)
			continue;
		++*count;
		if (self.period < min_period)
			continue;
		arrput(costs, ((struct path_cost){ self, i }));
		if (arrlenu(costs) / 2 == limit) {
			keep_heaviest(costs, limit);
			min_period = limit ? costs[limit - 1].weight.period : 0;
		}
	}
	keep_heaviest(costs, limit);
	return costs;
}
