#include "output/tui/tui_tree.h"

#include <string.h>
#include <xxhash.h>

enum {
	OPEN_FRACTION = 8 /* of the whole tree */
};

static uint64_t function_key(const struct profile *profile, uint32_t function)
{
	const char *name = function_name(profile, function);
	const char *object = function_object_name(profile, function);

	return XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(object, strlen(object)));
}

struct keyed_tree *keyed_tree_new(const struct call_tree *source, bool is_bottom_up)
{
	struct call_nodes *calls = call_nodes_new(source);
	struct keyed_tree *tree = NEW(struct keyed_tree);
	size_t function_count = arrlenu(calls->profile->functions);
	AUTO_FREE uint64_t *by_function = xcalloc(function_count + 1, sizeof(*by_function));

	*tree = (struct keyed_tree){ calls, xcalloc(arrlenu(calls->nodes), sizeof(*tree->keys)),
				     is_bottom_up };
	for (size_t i = 1; i < arrlenu(calls->nodes); i++) {
		const struct call_node *node = &calls->nodes[i];
		uint64_t *own = &by_function[MIN(node->function, function_count)];

		*own = *own ?: function_key(calls->profile, node->function);
		tree->keys[i] = XXH3_64bits_withSeed(own, sizeof(*own), tree->keys[node->parent]);
	}
	return tree;
}

void keyed_tree_free(struct keyed_tree *tree)
{
	if (!tree)
		return;
	call_nodes_free(tree->calls);
	free(tree->keys);
	free(tree);
}

uint32_t keyed_tree_find(const struct keyed_tree *tree, uint64_t key)
{
	for (uint32_t node = 0; node < arrlenu(tree->calls->nodes); node++) {
		if (tree->keys[node] == key)
			return node;
	}
	return 0;
}

bool keyed_tree_matches(const struct keyed_tree *tree, uint32_t node, const char *wanted)
{
	const struct call_nodes *calls = tree->calls;

	return node && *wanted &&
	       strcasestr(function_name(calls->profile, calls->nodes[node].function), wanted);
}

static int compare_nodes(const void *a, const void *b, void *context)
{
	const struct call_node *nodes = context;
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return weight_compare(nodes[x].total, nodes[y].total) ?: COMPARE(x, y);
}

uint32_t *keyed_tree_search(const struct keyed_tree *tree, const char *wanted)
{
	const struct call_node *nodes = tree->calls->nodes;
	AUTO_IDMAP struct idmap verdicts = { 0 };
	uint32_t *found = NULL;

	for (uint32_t node = 1; node < nodes[0].end; node++) {
		uint32_t *matches = idmap_slot(&verdicts, nodes[node].function);

		if (*matches == NO_ID)
			*matches = keyed_tree_matches(tree, node, wanted);
		if (*matches)
			arrput(found, node);
	}
	array_sort_with(found, compare_nodes, tree->calls->nodes);
	return found;
}

bool keyed_tree_is_open(const struct keyed_tree *tree, uint32_t node, const struct idmap *choices)
{
	const struct call_node *nodes = tree->calls->nodes;
	uint32_t choice = idmap_get(choices, tree->keys[node]);
	bool is_one_of_many_leaves =
		tree->is_bottom_up && nodes[node].depth == 1 && nodes[1].end < nodes[0].end;

	if (nodes[node].end == node + 1)
		return false;
	if (choice != NO_ID)
		return choice;
	return !is_one_of_many_leaves &&
	       nodes[node].total.period > nodes[0].total.period / OPEN_FRACTION;
}

void keyed_tree_add_outline(const struct keyed_tree *tree, const struct idmap *choices,
			    const struct view_part *part)
{
	static const struct column columns[] = {
		{ NULL, "Total", SHARE_FLAGS },
		{ NULL, "Self", COLUMN_PERCENT | COLUMN_BLANK_NULL },
		{ NULL, "", COLUMN_BLANK_NULL },
		{ NULL, "Function", COLUMN_SHRINK | COLUMN_INDENT },
		OBJECT_COLUMN,
		{ "function", NULL, 0 },
		{ NODE_KEY_COLUMN, NULL, 0 },
	};
	const struct call_nodes *calls = tree->calls;
	struct table *table =
		report_add_table(part->report, NULL, "", columns, ARRAY_SIZE(columns));

	for (uint32_t i = 1; i < arrlenu(calls->nodes);) {
		const struct call_node *node = &calls->nodes[i];
		const char *name = function_name(calls->profile, node->function);
		struct weight self = call_nodes_self(calls, i);
		bool is_open = keyed_tree_is_open(tree, i, choices);
		const struct cell cells[] = {
			part_share(part, node->total),
			self.samples && !tree->is_bottom_up ? part_share(part, self) : NULL_CELL,
			text_cell(is_open || node->end == i + 1 ? " " : ">"),
			text_cell(view_call_label(part->report, name, node->is_recursive)),
			text_cell(function_object_name(calls->profile, node->function)),
			text_cell(name),
			ADDRESS_CELL(tree->keys[i]),
		};

		table_add_row(table, cells)->depth = node->depth - 1;
		i = is_open ? i + 1 : node->end;
	}
}
