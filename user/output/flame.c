#include "output/flame.h"

#include "analysis/call_tree.h"

struct grower {
	struct flame *flame;
	struct idmap labels;   /* by function, or by pair in a diff */
	struct idmap children; /* by parent and label */
};

static uint32_t label_of(struct grower *grower, int side, uint32_t function)
{
	struct flame *flame = grower->flame;
	const struct profile *profile = flame->sides[side].selection->profile;
	bool is_function = function != FUNCTION_INCOMPLETE;
	bool is_paired = flame->diff && is_function;
	uint32_t key = is_paired ? flame->diff->sides[side].pair_of_function[function] : function;
	uint32_t *slot = idmap_slot(&grower->labels, key);

	if (*slot != NO_ID)
		return *slot;

	struct flame_label label = { function_name(profile, function),
				     function_object_name(profile, function), FLAME_NO_FUNCTION };
	if (is_function)
		label.kind = function_is_kernel(profile, function) ? FLAME_KERNEL : FLAME_USER;
	if (is_paired) {
		label.name = flame->diff->pairs[key].name;
		label.object = flame->diff->pairs[key].object;
	}
	*slot = arrlenu(flame->labels);
	arrput(flame->labels, label);
	return *slot;
}

static uint32_t child_of(struct grower *grower, uint32_t parent, uint32_t label)
{
	struct flame *flame = grower->flame;
	struct flame_node node = { .parent = parent,
				   .label = label,
				   .depth = flame->nodes[parent].depth + 1,
				   .is_inlined = true };

	/* The siblings of a single call tree are distinct already. */
	if (flame->diff) {
		uint32_t *slot = idmap_slot(&grower->children, idmap_pair(parent, label));

		if (*slot != NO_ID)
			return *slot;
		*slot = arrlenu(flame->nodes);
	}
	arrput(flame->nodes, node);
	return arrlenu(flame->nodes) - 1;
}

static void add_side(struct grower *grower, int side)
{
	struct flame *flame = grower->flame;
	const struct selection *selection = flame->sides[side].selection;
	uint32_t *leaves = xcalloc(arrlenu(selection->samples), sizeof(*leaves));
	AUTO(call_tree) *tree = call_tree_new(selection, leaves);
	AUTO_FREE uint32_t *node_of = xcalloc(arrlenu(tree->nodes), sizeof(*node_of));

	flame->nodes[0].total[side] = tree->nodes[0].total;
	for (size_t i = 1; i < arrlenu(tree->nodes); i++) {
		const struct call_node *call = &tree->nodes[i];

		node_of[i] = child_of(grower, node_of[call->parent],
				      label_of(grower, side, call->function));
		weight_merge(&flame->nodes[node_of[i]].total[side], call->total);
		flame->nodes[node_of[i]].is_inlined &= call->is_inlined;
	}
	for (size_t i = 0; i < arrlenu(selection->samples); i++)
		leaves[i] = node_of[leaves[i]];
	flame->sides[side].leaves = leaves;
}

static struct flame *grow(const struct flame *seed)
{
	struct flame *flame = memory_copy(seed, sizeof(*seed));
	struct grower grower = { .flame = flame };

	flame->is_waiting = selection_is_off_cpu(flame->sides[0].selection);
	arrput(flame->labels, ((struct flame_label){ "all", "", FLAME_NO_FUNCTION }));
	arrput(flame->nodes, (struct flame_node){ 0 });
	for (int side = 0; side < flame->side_count; side++)
		add_side(&grower, side);
	idmap_clear(&grower.labels);
	idmap_clear(&grower.children);
	return flame;
}

struct flame *flame_new(const struct selection *selection)
{
	return grow(&(struct flame){ .sides = { { .selection = selection, .scale = 1 } },
				     .side_count = 1 });
}

struct flame *flame_of_diff(const struct diff *diff)
{
	struct flame seed = { .diff = diff, .side_count = SIDE_COUNT };

	for_each_side(side) {
		seed.sides[side].selection = diff->sides[side].selection;
		seed.sides[side].scale = diff->sides[side].scale;
	}
	return grow(&seed);
}

void flame_free(struct flame *flame)
{
	if (!flame)
		return;
	for_each_side(side)
		free(flame->sides[side].leaves);
	arrfree(flame->labels);
	arrfree(flame->nodes);
	free(flame);
}

const char *flame_subject(const struct flame *flame)
{
	const struct profile *profile = flame->sides[flame->side_count - 1].selection->profile;

	return arrlenu(profile->runs) ? profile_string(profile, profile->runs[0].command) : "";
}
