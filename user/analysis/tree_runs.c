#include "analysis/tree_runs.h"

#include "analysis/path_trie.h"

typedef uint32_t parent_fn(const void *tree, uint32_t node);

/* Inlined, so that each kind of tree gets a loop without calls. */
static inline __attribute__((always_inline)) void divide(struct tree_runs *runs, const void *tree,
							 uint32_t count, parent_fn *parent_of)
{
	if (!count)
		return;
	tree_runs_end_path(runs, count - 1);
	for (uint32_t node = 1; node < count; node++) {
		uint32_t parent = parent_of(tree, node);

		if (parent == node - 1)
			continue;
		tree_runs_end_path(runs, node - 1);
		if (parent != NO_ID)
			tree_runs_end_path(runs, parent);
	}
	ranked_set_update(&runs->last_nodes);
	arrsetcap(runs->items, tree_runs_find(runs, count - 1) + 1);
	for (uint32_t first = 0, last; first < count; first = last + 1) {
		uint32_t parent = parent_of(tree, first);

		last = ranked_set_next(&runs->last_nodes, first);
		parent = parent == NO_ID ? NO_ID : tree_runs_find(runs, parent);
		arrput(runs->items, ((struct node_run){ first, last, parent }));
	}
}

static uint32_t parent_in_trie(const void *trie, uint32_t node)
{
	return path_trie_parent(trie, node);
}

void tree_runs_divide_trie(struct tree_runs *runs, const struct path_trie *trie)
{
	divide(runs, trie, trie->count, parent_in_trie);
}

static uint32_t parent_in_stacks(const void *stacks, uint32_t node)
{
	return ((const struct stack_node *)stacks)[node].parent;
}

void tree_runs_divide_stacks(struct tree_runs *runs, const struct profile *profile)
{
	divide(runs, profile->stacks, arrlenu(profile->stacks), parent_in_stacks);
}

void tree_runs_clear(struct tree_runs *runs)
{
	ranked_set_clear(&runs->last_nodes);
	arrfree(runs->items);
}
