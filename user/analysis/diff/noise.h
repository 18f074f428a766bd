/*
 * Tells change from noise, given only counts: see "Method" in docs/diff.md. An interval allows for
 * sampling error, for the number of functions tested, and for drift in the machine's speed.
 */
#pragma once

#include "base/array.h"

enum verdict {
	VERDICT_UNSURE,
	VERDICT_SAME,
	VERDICT_SLOWER,
	VERDICT_FASTER,
	VERDICT_NEW,
	VERDICT_GONE,
};

/* What became of a function's instructions. */
enum code_change {
	CODE_UNKNOWN,
	CODE_UNCHANGED,
	CODE_CHANGED,
};

struct change {
	double low, high; /* bounds on the ratio of new to old; 0 and infinity if there are none */
	enum verdict verdict;
	uint32_t runs_needed; /* if unsure: on each side, to show this change or one of 10%; or 0 */
};

const char *verdict_name(enum verdict verdict);

static inline bool verdict_is_change(enum verdict verdict)
{
	return verdict != VERDICT_UNSURE && verdict != VERDICT_SAME;
}

enum {
	NOISE_SLICES = 16, /* equal parts of a run's time */
	SAME_PERCENT = 10, /* `same` rules this out, unless the code is known to be unchanged */
};

/* The samples of one function in one run. */
struct run_tally {
	double cost;
	double squares; /* the sum of each sample's squared cost */
};

/* All that is known of one function, or of the whole program. Index 0 is old, and 1 new. */
struct series {
	struct run_tally *runs[2];
	float slices[2][NOISE_SLICES]; /* samples, summed over the runs */
	double stall_share;	       /* of its time, spent at accesses that may miss the cache */
	double incidental_share; /* spent in the kernel outside system calls: faults, interrupts */
	bool is_kernel;
	enum code_change code;
	struct change change; /* the result */
};

struct experiment {
	struct series *functions; /* growable array */
	struct series total;
	uint32_t run_counts[2];
	bool is_window;	  /* runs are stretches cut from longer ones, not the same work each time */
	bool is_relative; /* costs are shares */
	bool counts_work; /* the event, such as instructions, does not depend on speed */
};

/* Sets every `change`, never to new or gone. Returns the factor of the drift that all share. */
double noise_judge(struct experiment *experiment);
