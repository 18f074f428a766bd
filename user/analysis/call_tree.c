#include "analysis/call_tree.h"

#include <string.h>

enum {
	MAX_FOLDED_CYCLE = 4
};

/* A tree while it grows. Nodes are in the order in which they were added, so parents come first. */
struct draft_node {
	struct weight weight;
	uint32_t function, parent;
	uint32_t first_child; /* 0 if it has none */
	bool is_inlined, is_recursive;
};

struct draft {
	const struct profile *profile;
	struct draft_node *nodes;
	struct idmap later_children; /* most nodes have one child, and never touch this */
};

static struct draft draft_of(const struct profile *profile)
{
	struct draft draft = { .profile = profile };

	arrput(draft.nodes, ((struct draft_node){ .function = NO_ID, .parent = NO_ID }));
	return draft;
}

static uint32_t draft_child(struct draft *draft, uint32_t parent, uint32_t function,
			    bool is_inlined)
{
	uint32_t *child = &draft->nodes[parent].first_child;

	if (*child && draft->nodes[*child].function != function)
		child = idmap_slot(&draft->later_children, idmap_pair(parent, function));
	if (*child && *child != NO_ID) {
		draft->nodes[*child].is_inlined &= is_inlined;
		return *child;
	}

	struct draft_node node = { .function = function,
				   .parent = parent,
				   .is_inlined = is_inlined };
	*child = arrlenu(draft->nodes);
	arrput(draft->nodes, node);
	return arrlenu(draft->nodes) - 1;
}

/* Turns each node's own weight into that of its subtree. */
static void draft_sum(struct draft *draft)
{
	for (size_t i = arrlenu(draft->nodes) - 1; i > 0; i--)
		weight_merge(&draft->nodes[draft->nodes[i].parent].weight, draft->nodes[i].weight);
}

static int compare_siblings(const void *a, const void *b, void *context)
{
	const struct draft *draft = context;
	const struct draft_node *x = &draft->nodes[*(const uint32_t *)a];
	const struct draft_node *y = &draft->nodes[*(const uint32_t *)b];

	return weight_compare(x->weight, y->weight)
		       ?: function_compare(draft->profile, x->function, y->function);
}

/* What is needed to lay out one node of a draft. */
struct tree_placement {
	uint32_t descendants;
	uint32_t last_child, earlier_sibling; /* 0 ends the list */
	uint32_t index;			      /* in the finished tree; 0 if left out */
};

static struct tree_placement *link_siblings(const struct draft *draft, uint64_t min_period)
{
	struct tree_placement *places = xcalloc(arrlenu(draft->nodes), sizeof(*places));

	for (size_t i = arrlenu(draft->nodes) - 1; i > 0; i--) {
		struct tree_placement *parent = &places[draft->nodes[i].parent];

		if (draft->nodes[i].weight.period < min_period)
			continue;
		parent->descendants += places[i].descendants + 1;
		places[i].earlier_sibling = parent->last_child;
		parent->last_child = i;
	}
	return places;
}

/* Writes a node's children to the tree, leaving room after each for its descendants. */
static void place_children(struct draft *draft, struct tree_placement *places, uint32_t parent,
			   uint32_t **children, struct call_tree *tree)
{
	uint32_t parent_index = places[parent].index;
	uint32_t depth = tree->nodes[parent_index].depth + 1;
	uint32_t index = parent_index + 1;

	arrclear(*children);
	for (uint32_t child = places[parent].last_child; child;
	     child = places[child].earlier_sibling)
		arrput(*children, child);
	if (arrlenu(*children) > 1)
		qsort_r(*children, arrlenu(*children), sizeof(**children), compare_siblings, draft);

	array_for_each(child, *children) {
		const struct draft_node *node = &draft->nodes[*child];

		places[*child].index = index;
		tree->nodes[index] = (struct call_node){
			.total = node->weight,
			.function = node->function,
			.parent = parent_index,
			.end = index + 1 + places[*child].descendants,
			.depth = depth,
			.is_inlined = node->is_inlined,
			.is_recursive = node->is_recursive,
		};
		index = tree->nodes[index].end;
		tree->max_depth = MAX(tree->max_depth, depth);
	}
}

/* Frees the draft, and renumbers `count` references to its nodes. */
static struct call_tree *draft_finish(struct draft *draft, uint64_t min_period,
				      uint32_t *references, size_t count)
{
	idmap_clear(&draft->later_children);

	AUTO_FREE struct tree_placement *places = link_siblings(draft, min_period);
	AUTO_ARRAY uint32_t *children = NULL;
	struct call_tree *tree = NEW(struct call_tree);
	struct call_node root = { .total = draft->nodes[0].weight,
				  .function = NO_ID,
				  .parent = NO_ID,
				  .end = places[0].descendants + 1 };

	tree->profile = draft->profile;
	tree->nodes_left_out = arrlenu(draft->nodes) - root.end;
	arrsetcap(tree->nodes, root.end);
	arrput(tree->nodes, root);
	arrsetlen(tree->nodes, root.end);
	for (size_t i = 0; i < arrlenu(draft->nodes); i++) {
		if (places[i].last_child)
			place_children(draft, places, i, &children, tree);
	}
	for (size_t i = 0; i < count; i++)
		references[i] = places[references[i]].index;
	arrfree(draft->nodes);
	return tree;
}

/*
 * Adds a stack to the draft below `root`. `node_of` remembers, by stack, where each one ended, so
 * only the frames that no earlier stack shared are visited.
 */
static uint32_t add_stack(struct draft *draft, uint32_t root, uint32_t stack, uint32_t *node_of,
			  uint32_t **pending)
{
	const struct profile *profile = draft->profile;

	for (; stack != NO_ID && !node_of[stack]; stack = profile->stacks[stack].parent)
		arrput(*pending, stack);

	uint32_t node = stack == NO_ID ? root : node_of[stack];
	while (arrlenu(*pending)) {
		stack = arrpop(*pending);
		size_t stacks_left = arrlenu(*pending);
		uint32_t frame = profile->locations[profile->stacks[stack].location].frame;

		for (; frame != NO_ID; frame = profile->frames[frame].caller)
			arrput(*pending, frame);
		while (arrlenu(*pending) > stacks_left) {
			const struct frame *next = &profile->frames[arrpop(*pending)];

			node = draft_child(draft, node, next->function, next->caller != NO_ID);
		}
		node_of[stack] = node;
	}
	return node;
}

/*
 * Adds the samples whose stacks were cut, or those whose stacks were not. Summing by stack first
 * means that the tree is visited in order, and not at random for each sample.
 */
static void add_samples(struct draft *draft, const struct selection *selection, bool is_cut,
			uint32_t *leaves)
{
	const struct profile *profile = selection->profile;
	size_t stack_count = arrlenu(profile->stacks), sample_count = arrlenu(selection->samples);
	AUTO_FREE struct weight *weights = xcalloc(stack_count, sizeof(*weights));
	AUTO_FREE uint32_t *node_of = xcalloc(stack_count, sizeof(*node_of));
	AUTO_FREE bool *is_sampled = xcalloc(stack_count, sizeof(*is_sampled));
	AUTO_ARRAY uint32_t *pending = NULL;

	for (size_t i = 0; i < sample_count; i++) {
		const struct sample *sample = &profile->samples[selection->samples[i]];

		if (stack_is_cut(sample->end) == is_cut) {
			weight_add(&weights[sample->stack], sample);
			is_sampled[sample->stack] = true;
		}
	}
	for (size_t stack = 0; stack < stack_count; stack++) {
		if (!is_sampled[stack])
			continue;
		uint32_t root = is_cut ? draft_child(draft, 0, FUNCTION_INCOMPLETE, false) : 0;
		uint32_t leaf = add_stack(draft, root, stack, node_of, &pending);

		weight_merge(&draft->nodes[leaf].weight, weights[stack]);
	}
	for (size_t i = 0; leaves && i < sample_count; i++) {
		const struct sample *sample = &profile->samples[selection->samples[i]];

		if (stack_is_cut(sample->end) == is_cut)
			leaves[i] = node_of[sample->stack];
	}
}

struct call_tree *call_tree_new(const struct selection *selection, uint32_t *leaves)
{
	struct draft draft = draft_of(selection->profile);

	add_samples(&draft, selection, false, leaves);
	add_samples(&draft, selection, true, leaves);
	draft_sum(&draft);
	return draft_finish(&draft, 0, leaves, leaves ? arrlenu(selection->samples) : 0);
}

/*
 * If a call of `function` from `node` would complete a short cycle of calls for the second time
 * running, the node that completed it the first time; else 0. Going back there leaves the stack
 * with the same functions.
 */
static uint32_t cycle_end(const struct draft *draft, uint32_t node, uint32_t function)
{
	uint32_t functions[2 * MAX_FOLDED_CYCLE] = { function }, nodes[2 * MAX_FOLDED_CYCLE];
	size_t count = 1;

	for (; node && count < ARRAY_SIZE(nodes); node = draft->nodes[node].parent) {
		functions[count] = draft->nodes[node].function;
		nodes[count++] = node;
	}
	for (size_t length = 1; 2 * length <= count; length++) {
		if (functions[length] == function &&
		    memcmp(functions, functions + length, length * sizeof(*functions)) == 0)
			return nodes[length];
	}
	return 0;
}

struct call_tree *call_tree_fold(const struct call_tree *tree, unsigned folds)
{
	struct draft draft = draft_of(tree->profile);
	AUTO_FREE uint32_t *at_depth = xcalloc(tree->max_depth + 1, sizeof(*at_depth));

	for (uint32_t i = 1; i < arrlenu(tree->nodes); i++) {
		const struct call_node *node = &tree->nodes[i];
		uint32_t target = at_depth[node->depth - 1];
		uint32_t caller = draft.nodes[target].function;
		uint32_t earlier =
			folds & FOLD_RECURSION ? cycle_end(&draft, target, node->function) : 0;

		if (earlier) {
			target = earlier;
			draft.nodes[target].is_recursive = true;
		} else if (!(folds & FOLD_KERNEL) || caller >= FUNCTION_INCOMPLETE ||
			   function_is_kernel(tree->profile, caller) ||
			   !function_is_kernel(tree->profile, node->function)) {
			target = draft_child(&draft, target, node->function, node->is_inlined);
		}
		weight_merge(&draft.nodes[target].weight, call_tree_self(tree, i));
		at_depth[node->depth] = target;
	}
	draft_sum(&draft);

	/* The second turn of a cycle added nodes before it was seen to be one. They weigh 0. */
	struct call_tree *folded =
		draft_finish(&draft, MIN(1, tree->nodes[0].total.period), NULL, 0);
	folded->nodes_left_out = 0;
	return folded;
}

/* Some weight on its way up a top-down tree, and so down a bottom-up one. */
struct climber {
	struct weight weight;
	uint32_t from, to;
};

/* All climb one level at a time, so that a node's weight is known before any go on from it. */
static struct call_tree *climb(const struct call_tree *tree, struct climber *climbers,
			       uint64_t min_period)
{
	struct draft draft = draft_of(tree->profile);
	size_t count = arrlenu(climbers);

	array_for_each(climber, climbers)
		weight_merge(&draft.nodes[0].weight, climber->weight);
	while (count) {
		size_t kept = 0;

		for (struct climber *climber = climbers; climber < climbers + count; climber++) {
			const struct call_node *node = &tree->nodes[climber->from];

			climber->to =
				draft_child(&draft, climber->to, node->function, node->is_inlined);
			climber->from = node->parent;
			weight_merge(&draft.nodes[climber->to].weight, climber->weight);
			draft.nodes[climber->to].is_recursive |= node->is_recursive;
		}
		for (size_t i = 0; i < count; i++) {
			if (climbers[i].from &&
			    draft.nodes[climbers[i].to].weight.period >= min_period)
				climbers[kept++] = climbers[i];
		}
		count = kept;
	}
	return draft_finish(&draft, min_period, NULL, 0);
}

struct call_tree *call_tree_bottom_up(const struct call_tree *tree, uint64_t min_period)
{
	AUTO_ARRAY struct climber *climbers = NULL;

	for (uint32_t i = 1; i < arrlenu(tree->nodes); i++) {
		struct weight self = call_tree_self(tree, i);

		if (self.samples || self.period)
			arrput(climbers, ((struct climber){ self, i, 0 }));
	}
	return climb(tree, climbers, min_period);
}

struct call_tree *call_tree_callers(const struct call_tree *tree, const bool *is_chosen,
				    uint64_t min_period)
{
	AUTO_ARRAY struct climber *climbers = NULL;

	for (uint32_t i = 1; i < arrlenu(tree->nodes);) {
		const struct call_node *node = &tree->nodes[i];

		if (node->function == FUNCTION_INCOMPLETE || !is_chosen[node->function]) {
			i++;
			continue;
		}
		arrput(climbers, ((struct climber){ node->total, i, 0 }));
		i = node->end;
	}
	return climb(tree, climbers, min_period);
}

void call_tree_free(struct call_tree *tree)
{
	if (tree)
		arrfree(tree->nodes);
	free(tree);
}

struct weight call_tree_self(const struct call_tree *tree, uint32_t node)
{
	const struct call_node *nodes = tree->nodes;
	struct weight self = nodes[node].total;

	for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end) {
		self.samples -= nodes[child].total.samples;
		self.period -= nodes[child].total.period;
	}
	return self;
}

const char *function_name(const struct profile *profile, uint32_t function)
{
	if (function == FUNCTION_INCOMPLETE)
		return "[incomplete]";
	const char *name = profile_string(profile, profile->functions[function].name);
	return *name ? name : UNKNOWN_NAME;
}

const char *function_object_name(const struct profile *profile, uint32_t function)
{
	if (function == FUNCTION_INCOMPLETE)
		return "";
	return profile_string(profile, profile->objects[profile->functions[function].object].name);
}

bool function_is_kernel(const struct profile *profile, uint32_t function)
{
	return function != FUNCTION_INCOMPLETE &&
	       profile->objects[profile->functions[function].object].kind == OBJECT_KERNEL;
}

int function_compare(const struct profile *profile, uint32_t a, uint32_t b)
{
	int order = strcmp(function_name(profile, a), function_name(profile, b));

	if (!order)
		order = strcmp(function_object_name(profile, a), function_object_name(profile, b));
	return order ?: COMPARE(a, b);
}
