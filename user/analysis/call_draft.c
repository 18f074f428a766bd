#include "analysis/call_draft.h"

#include "analysis/tree_runs.h"

struct call_draft call_draft_of(const struct profile *profile)
{
	struct call_tree *tree = NEW(struct call_tree);

	tree->profile = profile;
	tree->calls = path_trie_of(arrlenu(profile->functions) + FUNCTION_LABEL_OFFSET);
	return (struct call_draft){ .tree = tree };
}

/* What is needed to lay out one run. */
struct run_placement {
	struct weight total;
	uint32_t descendants;
	uint32_t last_child, earlier_sibling; /* 0 ends the list */
	uint32_t index;			      /* in the finished tree; 0 if left out */
};

struct run_layout {
	struct call_tree *tree;
	struct tree_runs runs;
	struct run_placement *places; /* one for each of those */
	uint32_t *siblings;	      /* growable array, for sorting */
};

/* Children come after their parents, so going backwards finds each total complete. */
static void link_siblings(struct run_layout *layout, uint64_t min_period)
{
	struct run_placement *places = layout->places;

	for (size_t i = arrlenu(layout->runs.items) - 1; i > 0; i--) {
		struct run_placement *parent = &places[layout->runs.items[i].parent];

		weight_merge(&parent->total, places[i].total);
		if (places[i].total.period < min_period)
			continue;
		parent->descendants += places[i].descendants + 1;
		places[i].earlier_sibling = parent->last_child;
		parent->last_child = i;
	}
}

static int compare_siblings(const void *a, const void *b, void *context)
{
	const struct run_layout *layout = context;
	const struct call_tree *tree = layout->tree;
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return weight_compare(layout->places[x].total, layout->places[y].total)
		       ?: function_compare(tree->profile,
					   call_tree_function(tree, layout->runs.items[x].first),
					   call_tree_function(tree, layout->runs.items[y].first));
}

/* Writes a run's children to the tree, leaving room after each for its descendants. */
static void place_children(struct run_layout *layout, const struct run_placement *parent)
{
	struct call_tree *tree = layout->tree;
	const struct call_run *above = &tree->runs[parent->index];
	uint32_t depth = call_run_depth(above, above->last) + 1;
	uint32_t index = parent->index + 1;

	arrclear(layout->siblings);
	for (uint32_t child = parent->last_child; child;
	     child = layout->places[child].earlier_sibling)
		arrput(layout->siblings, child);
	if (arrlenu(layout->siblings) > 1)
		array_sort_with(layout->siblings, compare_siblings, layout);

	array_for_each(child, layout->siblings) {
		const struct node_run *run = &layout->runs.items[*child];
		struct run_placement *place = &layout->places[*child];

		place->index = index;
		index += 1 + place->descendants;

		struct call_run placed = { place->total, run->first, run->last, index, depth };
		tree->runs[place->index] = placed;
		tree->call_count += call_run_length(&placed);
		tree->max_depth = MAX(tree->max_depth, call_run_depth(&placed, placed.last));
	}
}

static void place_runs(struct run_layout *layout)
{
	struct call_tree *tree = layout->tree;
	struct call_run root = { .total = layout->places[0].total,
				 .end = layout->places[0].descendants + 1 };

	arrsetcap(tree->runs, root.end);
	arrput(tree->runs, root);
	arrsetlen(tree->runs, root.end);
	for (size_t i = 0; i < arrlenu(layout->runs.items); i++) {
		if (layout->places[i].last_child)
			place_children(layout, &layout->places[i]);
	}
	tree->calls_left_out = tree->calls.count - 1 - tree->call_count;
}

struct call_tree *call_draft_finish(struct call_draft *draft, uint64_t min_period,
				    uint32_t *run_of_end)
{
	struct run_layout layout = { .tree = TAKE(draft->tree) };

	path_trie_seal(&layout.tree->calls);
	tree_runs_end_path(&layout.runs, 0);
	array_for_each(end, draft->ends)
		tree_runs_end_path(&layout.runs, end->call);
	tree_runs_divide_trie(&layout.runs, &layout.tree->calls);

	layout.places = xcalloc(arrlenu(layout.runs.items), sizeof(*layout.places));
	array_for_each(end, draft->ends)
		weight_merge(&layout.places[tree_runs_find(&layout.runs, end->call)].total,
			     end->weight);
	link_siblings(&layout, min_period);
	place_runs(&layout);
	for (size_t i = 0; run_of_end && i < arrlenu(draft->ends); i++)
		run_of_end[i] =
			layout.places[tree_runs_find(&layout.runs, draft->ends[i].call)].index;

	arrfree(draft->ends);
	arrfree(layout.siblings);
	free(layout.places);
	tree_runs_clear(&layout.runs);
	return layout.tree;
}
