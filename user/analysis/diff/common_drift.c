/* A posterior distribution on a grid of shifts and noise levels. */
#include "analysis/diff/common_drift.h"

#include <math.h>

/* Before the data: the chance that a function really changed, and by about how much. */
#define CHANGE_CHANCE 0.15
#define CHANGE_VARIANCE 0.5

/* No agreement among functions makes a shift of more standard deviations than this drift. */
#define MAX_SHIFT 3.0

static const struct {
	double noisiness, chance;
} levels[] = { { 0.5, 0.3 }, { 1, 0.5 }, { 3, 0.17 }, { 9, 0.03 } };

enum {
	MAX_HEARD = 48, /* the most precise witnesses */
	STEPS = 61,
	LEVELS = ARRAY_SIZE(levels),
};

struct grid {
	double cells[LEVELS][STEPS];
};

struct common_drift {
	double step;
	size_t heard[MAX_HEARD], heard_count;
	struct grid likelihoods[MAX_HEARD];
	struct grid posterior;
	struct shift by_all;
};

static double normal_density(double x, double variance)
{
	return exp(-x * x / (2 * variance)) / sqrt(2 * M_PI * variance);
}

static double shift_at(const struct common_drift *drift, int step)
{
	return (step - (STEPS - 1) / 2.0) * drift->step;
}

static int by_precision(const void *left, const void *right, void *context)
{
	const struct witness *witnesses = context;
	const struct witness *a = &witnesses[*(const size_t *)left];
	const struct witness *b = &witnesses[*(const size_t *)right];

	return COMPARE(a->sampling_variance + a->drift_variance,
		       b->sampling_variance + b->drift_variance)
		       ?: COMPARE(a, b);
}

/* Scaled so that a change explains it with a likelihood of 1, which keeps products in range. */
static void hear(struct common_drift *drift, const struct witness *witness, struct grid *out)
{
	for (int level = 0; level < LEVELS; level++) {
		double variance = witness->sampling_variance +
				  levels[level].noisiness * witness->drift_variance;
		double if_changed = fmax(
			1e-3, CHANGE_CHANCE *
				      normal_density(witness->change,
						     CHANGE_VARIANCE + witness->sampling_variance +
							     witness->drift_variance));

		for (int step = 0; step < STEPS; step++) {
			double if_not =
				(1 - CHANGE_CHANCE) *
				normal_density(witness->change - shift_at(drift, step), variance);

			out->cells[level][step] = 1 + if_not / if_changed;
			drift->posterior.cells[level][step] *= out->cells[level][step];
		}
	}
}

static struct shift summarize(const struct common_drift *drift, const struct grid *left_out)
{
	double mass = 0, sum = 0, squares = 0, noisiness = 0;

	for (int level = 0; level < LEVELS; level++) {
		for (int step = 0; step < STEPS; step++) {
			double shift = shift_at(drift, step);
			double chance = drift->posterior.cells[level][step] /
					(left_out ? left_out->cells[level][step] : 1);

			mass += chance;
			sum += chance * shift;
			squares += chance * shift * shift;
			noisiness += chance * levels[level].noisiness;
		}
	}

	double mean = sum / mass;
	return (struct shift){ mean, fmax(0, squares / mass - mean * mean), noisiness / mass };
}

struct common_drift *common_drift_new(const struct witness *witnesses, double variance)
{
	struct common_drift *drift = NEW(struct common_drift);
	AUTO_ARRAY size_t *order = NULL;

	drift->step = 2 * MAX_SHIFT * sqrt(variance) / (STEPS - 1);
	for (int level = 0; level < LEVELS; level++)
		for (int step = 0; step < STEPS; step++)
			drift->posterior.cells[level][step] =
				levels[level].chance *
				normal_density(shift_at(drift, step), variance);
	for (size_t i = 0; i < arrlenu(witnesses); i++)
		arrput(order, i);
	array_sort_with(order, by_precision, witnesses);
	drift->heard_count = MIN(arrlenu(order), MAX_HEARD);
	for (size_t i = 0; i < drift->heard_count; i++) {
		drift->heard[i] = order[i];
		hear(drift, &witnesses[order[i]], &drift->likelihoods[i]);
	}
	drift->by_all = summarize(drift, NULL);
	return drift;
}

void common_drift_free(struct common_drift *drift)
{
	free(drift);
}

struct shift common_drift_without(const struct common_drift *drift, size_t witness)
{
	for (size_t i = 0; i < drift->heard_count; i++)
		if (drift->heard[i] == witness)
			return summarize(drift, &drift->likelihoods[i]);
	return drift->by_all;
}
