/*
 * Decides whose self cost each sample is. With line data an inlined function keeps its own cost, so
 * inlining changes nothing. Where one side has none, what it inlined is counted with the caller on
 * both sides.
 */
#include "analysis/diff/diff_steps.h"

/* A frame on a stack. */
struct position {
	uint32_t node, frame;
};

static struct position position_at(const struct profile *profile, uint32_t node)
{
	if (node == NO_ID)
		return (struct position){ NO_ID, NO_ID };
	return (struct position){ node, profile->locations[profile->stacks[node].location].frame };
}

static struct position position_above(const struct profile *profile, struct position at)
{
	uint32_t caller = profile->frames[at.frame].caller;

	return caller != NO_ID ? (struct position){ at.node, caller }
			       : position_at(profile, profile->stacks[at.node].parent);
}

static uint32_t pair_of_frame(const struct diff_side *side, uint32_t frame)
{
	return side->pair_of_function[side->profile->frames[frame].function];
}

/* For each pair, whether this side has it only without lines. */
static bool *find_blind(const struct diff *diff, enum side side)
{
	const struct diff_side *from = &diff->sides[side];
	bool *is_blind = xcalloc(arrlenu(diff->pairs), sizeof(bool));
	AUTO_FREE bool *has_lines = xcalloc(arrlenu(from->profile->objects), sizeof(bool));

	array_for_each(frame, from->profile->frames)
		has_lines[from->profile->functions[frame->function].object] |=
			frame->line || frame->caller != NO_ID;
	for (size_t i = 0; i < arrlenu(diff->pairs); i++) {
		uint32_t function = diff->pairs[i].functions[side];

		is_blind[i] =
			function != NO_ID && !has_lines[from->profile->functions[function].object];
	}
	return is_blind;
}

static void assign_to_leaves(struct diff *diff, enum side side, const bool *is_blind_there)
{
	struct diff_side *from = &diff->sides[side];
	const struct profile *profile = from->profile;
	const uint32_t *samples = from->selection->samples;

	from->pair_of_sample = xcalloc(arrlenu(samples), sizeof(uint32_t));
	for (size_t i = 0; i < arrlenu(samples); i++) {
		uint32_t location = leaf_location(profile, samples[i]);
		uint32_t inner = pair_of_frame(from, profile->locations[location].frame);
		uint32_t outer =
			from->pair_of_function[profile_outer_frame(profile, location)->function];
		uint32_t pair = is_blind_there[outer] ? outer : inner;

		from->pair_of_sample[i] = pair;
		weight_add(&diff->pairs[pair].self[side], &profile->samples[samples[i]]);
	}
}

/* For a sample in a function of this side only: the nearest caller that both have, or none. */
static uint32_t paired_caller(const struct diff *diff, enum side side, size_t index)
{
	const struct diff_side *from = &diff->sides[side];
	const struct profile *profile = from->profile;
	struct position at =
		position_at(profile, profile->samples[from->selection->samples[index]].stack);

	if (diff->pairs[from->pair_of_sample[index]].pairing != PAIRED_NOT)
		return NO_ID;
	for (int depth = 0; at.node != NO_ID && depth < MAX_INLINE_DEPTH; depth++) {
		uint32_t pair = pair_of_frame(from, at.frame);

		if (diff->pairs[pair].pairing != PAIRED_NOT)
			return pair;
		at = position_above(profile, at);
	}
	return NO_ID;
}

static bool is_same_build(const struct diff *diff, const struct function_pair *pair)
{
	const struct diff_side *old = &diff->sides[OLD];

	return pair->functions[OLD] != NO_ID &&
	       old->twin_of_object[old->profile->functions[pair->functions[OLD]].object] != NO_ID;
}

/* A caller has inlined its lost callees if it gained a good part of what they cost. */
static void fold_callees(struct diff *diff, enum side side, const bool *is_blind_there)
{
	struct diff_side *from = &diff->sides[side];
	const uint32_t *samples = from->selection->samples;
	AUTO_FREE struct weight *lost = xcalloc(arrlenu(diff->pairs), sizeof(*lost));
	AUTO_FREE bool *folds = xcalloc(arrlenu(diff->pairs), sizeof(bool));

	for (size_t i = 0; i < arrlenu(samples); i++) {
		uint32_t caller = paired_caller(diff, side, i);

		if (caller != NO_ID && is_blind_there[caller])
			weight_add(&lost[caller], &from->profile->samples[samples[i]]);
	}
	for (size_t i = 0; i < arrlenu(diff->pairs); i++) {
		struct function_pair *pair = &diff->pairs[i];
		double own = diff_cost(diff, side, pair->self[side]);
		double gain = diff_cost(diff, other_side(side), pair->self[other_side(side)]) - own;

		folds[i] = lost[i].samples && !is_same_build(diff, pair) &&
			   gain >= diff_cost(diff, side, lost[i]) / 4;
		pair->has_taken_callees |= folds[i];
	}
	for (size_t i = 0; i < arrlenu(samples); i++) {
		const struct sample *sample = &from->profile->samples[samples[i]];
		uint32_t caller = paired_caller(diff, side, i);

		if (caller == NO_ID || !folds[caller])
			continue;

		struct weight *callee = &diff->pairs[from->pair_of_sample[i]].self[side];
		callee->samples -= sample->count;
		callee->period -= sample->period;
		from->pair_of_sample[i] = caller;
		weight_add(&diff->pairs[caller].self[side], sample);
	}
}

void diff_assign_samples(struct diff *diff)
{
	AUTO_FREE bool *is_blind_old = find_blind(diff, OLD);
	AUTO_FREE bool *is_blind_new = find_blind(diff, NEW);

	assign_to_leaves(diff, OLD, is_blind_new);
	assign_to_leaves(diff, NEW, is_blind_old);
	fold_callees(diff, OLD, is_blind_new);
	fold_callees(diff, NEW, is_blind_old);
}
