/*
 * Two selections compared: which functions are the same on both sides, how each side's periods
 * become comparable costs, and a verdict for each pair. Every rendering of a difference starts
 * here. A side's profile may hold several runs, which count as repeats of one experiment.
 */
#pragma once

#include "analysis/diff/noise.h"
#include "analysis/view.h"

enum side {
	OLD,
	NEW,
	SIDE_COUNT,
};

#define for_each_side(side) for (int side = OLD; side < SIDE_COUNT; side++)

static inline enum side other_side(enum side side)
{
	return side == OLD ? NEW : OLD;
}

enum diff_measure {
	MEASURE_AUTO,	  /* the first of the next three that suits both sides */
	MEASURE_ABSOLUTE, /* cost per run */
	MEASURE_RATE,	  /* cost per second */
	MEASURE_SHARE,	  /* percent of the side's total */
};

struct diff_options {
	enum diff_measure measure;
	double weights[SIDE_COUNT];	     /* multiply each side's costs; 0 stands for 1 */
	const char *names[SIDE_COUNT];	     /* for people */
	const char *source_dirs[SIDE_COUNT]; /* trees for sources that have no hashes, or NULL */
	bool has_gate;			     /* judge whether anything is slower by more than: */
	double gate_percent;
};

/* Reads --diff-by: "absolute", "rate" or "share", or weights as "OLD:NEW", or both with a comma. */
int diff_parse_measure(const char *text, struct diff_options *options, struct error *err);

const char *diff_measure_name(enum diff_measure measure);

enum pairing {
	PAIRED_BY_NAME, /* less the compiler's suffixes */
	PAIRED_BY_ADDRESS,
	PAIRED_BY_CODE,
	PAIRED_BY_LIKENESS,
	PAIRED_AS_REST, /* all of an object's nameless code that found no partner */
	PAIRED_NOT,	/* it is on one side only */
};

/* One function as both sides know it. Its clones and cold parts belong to it. */
struct function_pair {
	const char *name, *object;	/* as the new side has them, if it does */
	uint32_t functions[SIDE_COUNT]; /* each side's heaviest member, or NO_ID */
	struct weight self[SIDE_COUNT];
	struct change change; /* of the self cost */
	enum pairing pairing;
	enum code_change code;
	bool has_taken_callees; /* it includes callees that one side seems to have inlined */
};

struct diff_side {
	const struct selection *selection;
	const struct profile *profile;
	double scale; /* a sum of periods times this is a cost, in the diff's unit */
	uint32_t run_count;
	uint32_t *twin_of_object;   /* for each object: the same build on the other side, or none */
	uint32_t *pair_of_function; /* for each of the profile's functions */
	uint32_t *pair_of_sample;   /* for each selected sample: whose self cost it is */
};

struct diff {
	struct diff_options options; /* its measure is the one chosen */
	struct diff_side sides[SIDE_COUNT];
	struct function_pair *pairs; /* growable array; those that were only callers too */
	uint32_t *ranking; /* growable array of the pairs with samples, the most telling first */
	struct change total;
	double drift;	       /* the factor by which the machine seems to have slowed */
	const char *unit;      /* "ms", "ms/s", "percent", or an event's name in place of "ms" */
	const char **warnings; /* growable array: why the sides may not be comparable */
	struct intern *storage;
};

/*
 * Borrows the selections, whose profiles should hold the code of hot functions. Fails if their
 * events differ, or the measure does not suit them.
 */
int diff_new(const struct selection *old, const struct selection *new,
	     const struct diff_options *options, struct diff **out, struct error *err);
void diff_free(struct diff *diff);
DEFINE_AUTO(diff)

static inline double diff_cost(const struct diff *diff, enum side side, struct weight weight)
{
	return diff->sides[side].scale * (double)weight.period;
}

enum gate_result {
	GATE_PASSED,
	GATE_UNDECIDED,
	GATE_FAILED,
};

/* Whether anything is slower by more than the options' percentage. The reason is to be freed. */
enum gate_result diff_gate(const struct diff *diff, char **reason);

enum diff_part {
	DIFF_FUNCTIONS = 1,
	DIFF_BLOCKS = 2,
	DIFF_STREAMS = 4,
	DIFF_ALL = DIFF_FUNCTIONS | DIFF_BLOCKS | DIFF_STREAMS,
};

/*
 * Fills an empty report: headlines, the total, and the tables for a set of enum diff_part.
 */
int view_diff(const struct diff *diff, unsigned parts, const struct view_options *options,
	      struct report *report, struct error *err);
