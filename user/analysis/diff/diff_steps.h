/* The steps of diff_new(), in order. */
#pragma once

#include "analysis/diff/diff.h"

/* Sets `twin_of_object`, and gives objects that correspond one class: an array for each side. */
void diff_pair_objects(struct diff *diff, uint32_t *classes[SIDE_COUNT]);

/* Makes the pairs, and sets `pair_of_function`. */
void diff_pair_functions(struct diff *diff, uint32_t *const classes[SIDE_COUNT]);

/* Sets `pair_of_sample` and each pair's `self`, undoing differences in inlining. */
void diff_assign_samples(struct diff *diff);

/* Sets every change, and the drift. */
void diff_judge(struct diff *diff);

/* Whether every run of both sides is a whole command. */
bool diff_sides_ran_to_end(const struct diff *diff);

/* The part of one run that the filters let through, in the profile's time. */
struct run_window {
	uint64_t from_ns, to_ns;
};

/* A growable array to be freed; empty if the length of some run is not known. */
struct run_window *diff_run_windows(const struct selection *selection);

static inline uint32_t leaf_location(const struct profile *profile, uint32_t sample)
{
	return profile->stacks[profile->samples[sample].stack].location;
}
