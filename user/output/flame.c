#include "output/flame.h"

#include "analysis/call_tree.h"

struct grower {
	struct flame *flame;
	int side;	     /* the one that is being added */
	struct idmap labels; /* by function, or by pair in a diff */
};

static uint32_t label_of(void *context, uint32_t function)
{
	struct grower *grower = context;
	struct flame *flame = grower->flame;
	int side = grower->side;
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

/* Leaves the side's leaves as nodes, since the runs are not known until all sides are in. */
static void add_side(struct grower *grower)
{
	struct flame *flame = grower->flame;
	struct flame_side *side = &flame->sides[grower->side];
	size_t count = arrlenu(side->selection->samples);

	side->leaves = xcalloc(count, sizeof(*side->leaves));

	AUTO(call_tree) *tree = call_tree_new(side->selection, side->leaves);
	AUTO_FREE uint32_t *node_of = call_tree_relabel(tree, &flame->nodes, label_of, grower);
	for (size_t i = 0; i < count; i++) {
		side->leaves[i] = node_of[side->leaves[i]];
		tree_runs_end_path(&flame->runs, side->leaves[i]);
	}
}

static void weigh_side(struct flame *flame, int side)
{
	const struct selection *selection = flame->sides[side].selection;
	uint32_t *leaves = flame->sides[side].leaves;
	struct flame_load *loads = flame->loads;

	for (size_t i = 0; i < arrlenu(selection->samples); i++) {
		leaves[i] = tree_runs_find(&flame->runs, leaves[i]);
		weight_add(&loads[leaves[i]].total[side],
			   &selection->profile->samples[selection->samples[i]]);
	}
	for (size_t i = arrlenu(flame->runs.items) - 1; i > 0; i--)
		weight_merge(&loads[flame->runs.items[i].parent].total[side], loads[i].total[side]);
}

static struct flame *grow(const struct flame *seed)
{
	struct flame *flame = memory_copy(seed, sizeof(*seed));
	const struct selection *first = flame->sides[0].selection;
	size_t named =
		flame->diff ? arrlenu(flame->diff->pairs) : arrlenu(first->profile->functions);
	struct grower grower = { .flame = flame };

	flame->is_waiting = selection_is_off_cpu(first);
	flame->nodes = path_trie_of(named + 2); /* the root, and the parent of cut stacks */
	arrput(flame->labels, ((struct flame_label){ "all", "", FLAME_NO_FUNCTION }));
	for (; grower.side < flame->side_count; grower.side++)
		add_side(&grower);
	idmap_clear(&grower.labels);
	path_trie_seal(&flame->nodes);

	tree_runs_end_path(&flame->runs, 0);
	tree_runs_divide_trie(&flame->runs, &flame->nodes);
	flame->loads = xcalloc(arrlenu(flame->runs.items), sizeof(*flame->loads));
	for (int side = 0; side < flame->side_count; side++)
		weigh_side(flame, side);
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
	path_trie_clear(&flame->nodes);
	tree_runs_clear(&flame->runs);
	free(flame->loads);
	free(flame);
}

const char *flame_subject(const struct flame *flame)
{
	const struct profile *profile = flame->sides[flame->side_count - 1].selection->profile;

	return arrlenu(profile->runs) ? profile_string(profile, profile->runs[0].command) : "";
}
