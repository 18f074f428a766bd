/*
 * The control flow that a selection's branch records show: how often each branch was taken, and
 * the straight runs of code between one record and the next.
 *
 * Odds come from those runs alone. The first record of a trace has none before it, so it would
 * count a branch as taken where not taking it could not have been seen. They also leave out the
 * record nearest to the sample, since samples favour branches that lead to, or follow, slow code.
 */
#pragma once

#include "analysis/code/instruction.h"
#include "analysis/selection.h"

struct branch_counts {
	uint64_t count;
	uint64_t fair;	 /* how many of `count` may be used for odds */
	uint64_t judged; /* how many say whether they were predicted */
	uint64_t mispredicted, aborted;
	bool repeats; /* it was seen twice in a row, closing a loop by itself */
	uint8_t type; /* as recorded, else as the code or the ranges show, else PERF_BR_UNKNOWN */
};

void branch_counts_add(struct branch_counts *counts, const struct branch_record *record);

/* Code that ran straight through, from a branch's target to the next branch taken. */
struct range {
	uint64_t start, end; /* object addresses; `end` lies within the last instruction */
	uint64_t count;
	uint64_t fair;		/* how many of `count` may be used for odds */
	uint64_t timed, cycles; /* how many of `count` carry cycles, and their sum */
	uint32_t object;	/* objects */
	uint32_t location;	/* locations: that of `start` */
	bool is_tail;		/* it ends where an emulated trace stopped, not at a taken branch */
};

struct odds {
	uint64_t reached, taken;
};

/* An address at which the number of ranges that hold it changes. */
struct flow_step {
	uint64_t addr;
	uint64_t passes;   /* from here to the next step */
	uint64_t fair;	   /* how many of them may be used for odds */
	uint64_t taken;	   /* how many fair ranges ended just before here, by a branch */
	uint32_t object;   /* objects */
	uint32_t location; /* locations: the nearest start of a range, here or below */
};

struct flow {
	const struct selection *selection;
	enum branch_source source; /* none, if no selected sample has records or tried for them */
	uint64_t trace_count;	   /* the samples that have, or tried */
	uint64_t record_count;
	struct branch_counts *branches; /* one for each of the profile's */
	bool *is_straight; /* for each record: code ran straight to it from the one before */
	uint32_t *by_site; /* growable array of the branches seen, by address, most taken first */
	struct range *ranges;	 /* growable array, sorted by object, start and end */
	struct flow_step *steps; /* growable array, sorted by object and address */
	uint8_t min_length; /* of an instruction: a range's last step lies this far past its end */
};

struct flow *flow_new(const struct selection *selection);
void flow_free(struct flow *flow);
DEFINE_AUTO(flow)

/* How many ranges hold the instruction at an address. */
uint64_t flow_passes(const struct flow *flow, uint32_t object, uint64_t addr);

/* How often the instruction at an address was reached, and then took its branch. */
struct odds flow_odds(const struct flow *flow, uint32_t object, uint64_t addr);

/* The branches seen to leave one address: a part of `by_site`. */
struct branch_site {
	const uint32_t *branches;
	size_t count;
	uint64_t fair; /* summed over them */
};

struct branch_site flow_site(const struct flow *flow, uint32_t object, uint64_t addr);

/* Whether some passes of a branch fell through, beyond the few that faulty records explain. */
bool flow_falls_through(struct odds odds);

static inline int location_compare(const struct location *a, const struct location *b)
{
	return COMPARE(a->object, b->object) ?: COMPARE(a->addr, b->addr);
}

/* "conditional", "call" and so on for a PERF_BR_* value; NULL if it is not known. */
const char *branch_type_name(uint8_t type);
const char *branch_type_abbreviation(uint8_t type);
