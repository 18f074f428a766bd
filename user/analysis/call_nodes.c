#include "analysis/call_nodes.h"

/* For each run, the node of its first call; and one more entry, for the end of the tree. */
static uint32_t *number_runs(const struct call_tree *tree)
{
	uint32_t *first_nodes = xcalloc(arrlenu(tree->runs) + 1, sizeof(*first_nodes));

	for (size_t i = 0; i < arrlenu(tree->runs); i++)
		first_nodes[i + 1] = first_nodes[i] + call_run_length(&tree->runs[i]);
	return first_nodes;
}

struct call_nodes *call_nodes_new(const struct call_tree *tree)
{
	struct call_nodes *calls = NEW(struct call_nodes);
	AUTO_FREE uint32_t *first_nodes = number_runs(tree);
	AUTO_FREE uint32_t *at_depth = xcalloc(tree->max_depth + 1, sizeof(*at_depth));

	calls->profile = tree->profile;
	arrsetcap(calls->nodes, tree->call_count + 1);
	array_for_each(run, tree->runs) {
		call_run_for_each(call, run) {
			uint32_t depth = call_run_depth(run, call);
			struct call_node node = {
				.total = run->total,
				.function = call_tree_function(tree, call),
				.parent = depth ? at_depth[depth - 1] : NO_ID,
				.end = first_nodes[run->end],
				.depth = depth,
				.is_inlined = path_trie_has_mark(&tree->calls, call, PATH_INLINED),
				.is_recursive =
					path_trie_has_mark(&tree->calls, call, PATH_RECURSIVE),
			};

			at_depth[depth] = arrlenu(calls->nodes);
			arrput(calls->nodes, node);
		}
	}
	return calls;
}

void call_nodes_free(struct call_nodes *calls)
{
	if (calls)
		arrfree(calls->nodes);
	free(calls);
}

struct weight call_nodes_self(const struct call_nodes *calls, uint32_t node)
{
	const struct call_node *nodes = calls->nodes;
	struct weight self = nodes[node].total;

	for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end)
		weight_remove(&self, nodes[child].total);
	return self;
}
