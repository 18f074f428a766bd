#include "analysis/call_tree.h"

#include "analysis/call_draft.h"
#include "analysis/tree_runs.h"

enum {
	MAX_FOLDED_CYCLE = 4
};

/* What has become of one run of the profile's stacks, below one root. Each is 0 until then. */
struct run_fate {
	uint32_t call; /* at which it ends */
	uint32_t end;  /* of the draft, counting from 1, if a sample's stack ends with it */
};

struct stack_reader {
	struct call_draft draft;
	struct tree_runs runs;
	struct run_fate (*fates)[2]; /* for each run: in whole stacks, and in those that were cut */
	uint32_t *pending_runs, *pending_frames; /* growable arrays */
};

static uint32_t add_location(struct stack_reader *reader, uint32_t call, uint32_t location)
{
	const struct profile *profile = reader->draft.tree->profile;
	const struct frame *frame = &profile->frames[profile->locations[location].frame];

	for (; frame->caller != NO_ID; frame = &profile->frames[frame->caller])
		arrput(reader->pending_frames, frame->function);
	call = call_draft_child(&reader->draft, call, frame->function, false);
	while (arrlenu(reader->pending_frames))
		call = call_draft_child(&reader->draft, call, arrpop(reader->pending_frames), true);
	return call;
}

/* Adds the stack that ends with a run, visiting only the runs that no earlier stack shared. */
static uint32_t add_stack(struct stack_reader *reader, uint32_t run, bool is_cut)
{
	const struct stack_node *stacks = reader->draft.tree->profile->stacks;
	const struct node_run *runs = reader->runs.items;
	uint32_t call = 0;

	for (; run != NO_ID && !reader->fates[run][is_cut].call; run = runs[run].parent)
		arrput(reader->pending_runs, run);
	if (run != NO_ID)
		call = reader->fates[run][is_cut].call;
	else if (is_cut)
		call = call_draft_child(&reader->draft, 0, FUNCTION_INCOMPLETE, false);

	while (arrlenu(reader->pending_runs)) {
		run = arrpop(reader->pending_runs);
		for (uint32_t stack = runs[run].first; stack <= runs[run].last; stack++)
			call = add_location(reader, call, stacks[stack].location);
		reader->fates[run][is_cut].call = call;
	}
	return call;
}

/* Returns which of the draft's ends the sample counts for. */
static uint32_t add_sample(struct stack_reader *reader, const struct sample *sample)
{
	uint32_t run = tree_runs_find(&reader->runs, sample->stack);
	bool is_cut = stack_is_cut(sample->end);
	struct run_fate *fate = &reader->fates[run][is_cut];

	if (!fate->end) {
		uint32_t call = add_stack(reader, run, is_cut);

		call_draft_end_path(&reader->draft, call, (struct weight){ 0 });
		fate->end = arrlenu(reader->draft.ends);
	}
	weight_add(&reader->draft.ends[fate->end - 1].weight, sample);
	return fate->end - 1;
}

/* Gives `leaves`, unless it is NULL, the draft's end for each sample. */
static struct call_draft draft_of_samples(const struct selection *selection, uint32_t *leaves)
{
	const struct profile *profile = selection->profile;
	struct stack_reader reader = { .draft = call_draft_of(profile) };

	array_for_each(id, selection->samples)
		tree_runs_end_path(&reader.runs, profile->samples[*id].stack);
	tree_runs_divide_stacks(&reader.runs, profile);
	reader.fates = xcalloc(arrlenu(reader.runs.items), sizeof(*reader.fates));
	for (size_t i = 0; i < arrlenu(selection->samples); i++) {
		uint32_t end = add_sample(&reader, &profile->samples[selection->samples[i]]);

		if (leaves)
			leaves[i] = end;
	}
	tree_runs_clear(&reader.runs);
	free(reader.fates);
	arrfree(reader.pending_runs);
	arrfree(reader.pending_frames);
	return reader.draft;
}

struct call_tree *call_tree_new(const struct selection *selection, uint32_t *leaves)
{
	struct call_draft draft = draft_of_samples(selection, leaves);
	AUTO_FREE uint32_t *run_of_end =
		leaves ? xcalloc(arrlenu(draft.ends), sizeof(*run_of_end)) : NULL;
	struct call_tree *tree = call_draft_finish(&draft, 0, run_of_end);

	for (size_t i = 0; leaves && i < arrlenu(selection->samples); i++)
		leaves[i] = run_of_end[leaves[i]];
	return tree;
}

/* Takes the next call of a path that has got as far as `node` in another trie. */
typedef uint32_t follow_fn(void *context, uint32_t node, uint32_t function, bool is_inlined);

/* Follows all of a tree's paths. Returns the node at which each run ends; to be freed. */
static inline __attribute__((always_inline)) uint32_t *
follow_paths(const struct call_tree *tree, follow_fn *follow, void *context)
{
	uint32_t *node_of = xcalloc(arrlenu(tree->runs), sizeof(*node_of));
	AUTO_FREE uint32_t *at_depth = xcalloc(tree->max_depth + 1, sizeof(*at_depth));

	for (size_t i = 1; i < arrlenu(tree->runs); i++) {
		const struct call_run *run = &tree->runs[i];
		uint32_t node = at_depth[run->depth - 1];

		call_run_for_each(call, run)
			node = follow(context, node, call_tree_function(tree, call),
				      path_trie_has_mark(&tree->calls, call, PATH_INLINED));
		node_of[i] = at_depth[call_run_depth(run, run->last)] = node;
	}
	return node_of;
}

/*
 * If a call of `function` from `call` would complete a short cycle of calls for the second time
 * running, the call that completed it the first time; else 0. Going back there leaves the stack
 * with the same functions.
 */
static uint32_t cycle_end(const struct call_tree *tree, uint32_t call, uint32_t function)
{
	uint32_t functions[2 * MAX_FOLDED_CYCLE] = { function }, calls[2 * MAX_FOLDED_CYCLE];
	size_t count = 1;

	for (size_t length = 1; length <= MAX_FOLDED_CYCLE; length++) {
		size_t same = 0;

		for (; same < length; same++) {
			for (; count <= length + same; count++) {
				if (!call)
					return 0;
				functions[count] = call_tree_function(tree, call);
				calls[count] = call;
				call = path_trie_parent(&tree->calls, call);
			}
			if (functions[same] != functions[length + same])
				break;
		}
		if (same == length)
			return calls[length];
	}
	return 0;
}

struct call_folder {
	struct call_draft draft;
	unsigned folds;
};

static uint32_t follow_folding(void *context, uint32_t call, uint32_t function, bool is_inlined)
{
	struct call_folder *folder = context;
	struct call_tree *tree = folder->draft.tree;
	uint32_t earlier = folder->folds & FOLD_RECURSION ? cycle_end(tree, call, function) : 0;

	if (earlier) {
		path_trie_mark_recursive(&tree->calls, earlier);
		return earlier;
	}
	if (folder->folds & FOLD_KERNEL && function_is_kernel(tree->profile, function)) {
		uint32_t caller = call_tree_function(tree, call);

		if (caller < FUNCTION_INCOMPLETE && !function_is_kernel(tree->profile, caller))
			return call;
	}
	return call_draft_child(&folder->draft, call, function, is_inlined);
}

struct call_tree *call_tree_fold(const struct call_tree *tree, unsigned folds)
{
	struct call_folder folder = { call_draft_of(tree->profile), folds };
	AUTO_FREE uint32_t *call_of = follow_paths(tree, follow_folding, &folder);

	for (uint32_t i = 1; i < arrlenu(tree->runs); i++) {
		struct weight self = call_tree_self(tree, i);

		if (self.samples || self.period)
			call_draft_end_path(&folder.draft, call_of[i], self);
	}

	/* The second turn of a cycle added calls before it was seen to be one. They weigh 0. */
	struct call_tree *folded =
		call_draft_finish(&folder.draft, MIN(1, tree->runs[0].total.period), NULL);
	folded->calls_left_out = 0;
	return folded;
}

struct relabeller {
	struct path_trie *trie;
	function_label_fn *label_of;
	void *context;
	uint32_t *labels; /* by the function's label in the tree; none until it is first met */
};

static uint32_t follow_relabelling(void *context, uint32_t node, uint32_t function, bool is_inlined)
{
	struct relabeller *relabeller = context;
	uint32_t *label = &relabeller->labels[function + FUNCTION_LABEL_OFFSET];

	if (*label == NO_ID)
		*label = relabeller->label_of(relabeller->context, function);
	return path_trie_child(relabeller->trie, node, *label, is_inlined);
}

uint32_t *call_tree_relabel(const struct call_tree *tree, struct path_trie *trie,
			    function_label_fn *label_of, void *context)
{
	AUTO_FREE uint32_t *labels =
		ids_new(arrlenu(tree->profile->functions) + FUNCTION_LABEL_OFFSET);
	struct relabeller relabeller = { trie, label_of, context, labels };

	return follow_paths(tree, follow_relabelling, &relabeller);
}

void call_tree_free(struct call_tree *tree)
{
	if (!tree)
		return;
	path_trie_clear(&tree->calls);
	arrfree(tree->runs);
	free(tree);
}

struct weight call_tree_self(const struct call_tree *tree, uint32_t run)
{
	const struct call_run *runs = tree->runs;
	struct weight self = runs[run].total;

	for (uint32_t child = run + 1; child < runs[run].end; child = runs[child].end)
		weight_remove(&self, runs[child].total);
	return self;
}
