/* A loop's mean trip count, from runs of it that traces follow only for a while. */
#pragma once

#include "base/memory.h"

/* How many runs were followed for each number of trips. NULL has none; free() releases it. */
struct run_lengths;

/* Adds a run that was followed into its trip number `trips`. */
void run_lengths_add(struct run_lengths **lengths, uint32_t trips, bool has_exited);

/*
 * The Kaplan-Meier mean of the runs that were followed from their entry: free of where traces
 * start, and allowing for those that were cut. NaN unless such runs speak for all that were seen,
 * of which the longest made `longest` trips and `exits` were seen to end.
 */
double run_lengths_mean(const struct run_lengths *entered, uint32_t longest, uint64_t exits);

/*
 * For runs that outlast a window. Followed from their entry, they give the mean of their first N
 * trips. Of the samples within runs, the share that lies N trips or fewer from the end is that mean
 * over the whole mean. Neither depends on how slow the code before the loop is.
 * `rests` were followed from such samples. NaN if there are too few.
 */
double run_lengths_long_mean(const struct run_lengths *entered, const struct run_lengths *rests);
