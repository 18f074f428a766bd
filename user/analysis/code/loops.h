/*
 * What the traces show of each loop: how many trips it makes, and which counts can be compared.
 *
 * A trace is a short window that opens in proportion to time. It favours the slow parts of a loop's
 * run and cuts runs off at both ends, so plain ratios mislead for short loops; and nothing in an
 * emulated trace tells a loop that is ten times slower from one that ran ten times as often.
 */
#pragma once

#include "analysis/code/loop_nest.h"

struct loop_stats {
	uint64_t period;	 /* of the samples in its blocks, less those of inner loops */
	uint64_t repeats, exits; /* how often a trip was seen to lead to another, and not to */
	double trips;		 /* mean header executions per run; NaN if not known */
	bool is_lower_bound;	 /* no exit was seen */
};

/* How execution counts are kept from favouring slow code. */
enum count_basis {
	BASIS_ONE_LOOP, /* given only for what is seen within whole trips of the most-traced loop */
	BASIS_CYCLES,	/* windows count in inverse proportion to the cycles that they take */
	BASIS_BRANCHES, /* windows open by the count of branches, which favours nothing */
};

struct loops {
	struct loop_nest *nest;
	struct loop_stats *stats; /* for each loop of the nest */

	/* Each block's relative execution count; NaN if that does not compare with others. */
	double *executions;
	enum count_basis basis;
};

struct loops *loops_new(const struct blocks *blocks);
void loops_free(struct loops *loops);
DEFINE_AUTO(loops)

/*
 * The percentage of its passes in which the conditional branch at an address is taken, given the
 * odds in the records. Those overstate the jump that closes a short loop; its trips do not.
 */
double loops_taken_percent(const struct loops *loops, const struct blocks *blocks, uint32_t object,
			   uint64_t addr, struct odds odds);
