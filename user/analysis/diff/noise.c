/* Changes are logarithms of ratios here, so that drift adds up. */
#include "analysis/diff/noise.h"

#include <math.h>

#include "analysis/diff/common_drift.h"

/* The chance of any false verdict in one report. */
#define FALSE_ALARM_RATE 0.01

/* So much more is allowed among the functions whose code changed, where a change is expected. */
#define EDITED_ALARM_RATE 0.04

/* Standard deviations from one run to the next, assumed until repeats show the real ones. */
#define MACHINE_DRIFT 0.05
#define OWN_DRIFT 0.015
#define PHASE_DRIFT 0.02     /* more, for code that runs at a time of its own */
#define MEMORY_DRIFT 0.45    /* for code that only waits for memory */
#define KERNEL_DRIFT 0.35    /* its work depends on what else the machine is doing */
#define INCIDENTAL_DRIFT 0.8 /* more: under a hypervisor, a fault may cost tenfold */
#define WORK_FACTOR 0.2	     /* what remains of these for an event that counts work */

/* Drift that is slower than a series of runs, which repeats do not average out. */
#define LASTING_DRIFT 0.01

/* How many degrees of freedom those assumptions count for, beside the spread of repeats. */
#define PRIOR_FREEDOM 3.0

/* A share that varies by this much within a run is no evidence of steady speed. */
#define UNSTEADY 0.1
#define MIN_EXPOSURE 0.05 /* the part of its memory drift that even a steady function keeps */

/* The part of a run that a burst of kernel work may take, whatever the program does. */
#define KERNEL_BURST 0.03

enum {
	MAX_RUNS_ADVISED = 100
};

struct variance {
	double value;
	double error; /* the variance of `value` itself, where it was estimated from repeats */
};

/* One side of a series. */
struct noise_level {
	double cost;	/* per run */
	double count;	/* of the independent samples of equal weight that would be as precise */
	double quantum; /* the cost of one of those */
};

struct estimate {
	struct noise_level levels[2];
	double change, sampling_variance;
	double sampling_error; /* the variance of that variance, where it was estimated from slices
				*/
	double stall_drift;    /* of one run, were it known to be unsteady */
	struct variance own;   /* the variance that drift of its own adds to `change` */
	double weight;	       /* its part of all samples */
};

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_UNSURE] = "unsure", [VERDICT_SAME] = "same", [VERDICT_SLOWER] = "slower",
		[VERDICT_FASTER] = "faster", [VERDICT_NEW] = "new",   [VERDICT_GONE] = "gone",
	};

	return names[verdict];
}

static double square(double x)
{
	return x * x;
}

/* The z that a normal variable exceeds, in either direction, with this chance. */
static double normal_quantile(double chance)
{
	double z = sqrt(-2 * log(chance));

	for (int step = 0; step < 4; step++) {
		double tail = erfc(z / M_SQRT2);

		z += log(tail / chance) * tail / (sqrt(2 / M_PI) * exp(-z * z / 2));
	}
	return z;
}

/* Student's t for a variance that is partly estimated, with Satterthwaite's degrees of freedom. */
static double widen_quantile(double z, struct variance variance)
{
	double per_freedom = variance.error / (2 * square(variance.value));

	return z * (1 + (z * z + 1) / 4 * per_freedom);
}

static double slice_sum(const float *slices)
{
	double sum = 0;

	for (int i = 0; i < NOISE_SLICES; i++)
		sum += slices[i];
	return sum;
}

/* How far samples are from following `pattern` in time, or an even rate: 1 if by chance alone. */
static double dispersion(const float *slices, const float *pattern)
{
	double count = slice_sum(slices), whole = pattern ? slice_sum(pattern) : NOISE_SLICES;
	double chi_square = 0;

	for (int i = 0; i < NOISE_SLICES && count; i++) {
		double expected = count * (pattern ? pattern[i] : 1) / whole;

		chi_square += expected ? square(slices[i] - expected) / expected : 0;
	}
	return chi_square / (NOISE_SLICES - 1);
}

/*
 * The relative variance of a function's share through a run: from 0 if it is steady to 1 for a
 * phase. It errs high by one standard error, since few samples cannot show steadiness.
 */
static double unsteadiness(const struct experiment *experiment, const struct series *series)
{
	double freedom = NOISE_SLICES - 1, sum = 0, squared_error = 0, weight = 0;

	for (int side = 0; side < 2; side++) {
		const float *all = experiment->total.slices[side];
		double count = slice_sum(series->slices[side]), whole = slice_sum(all);

		/* Without other code or without times, there is nothing to hold it against. */
		if (!count || count > 0.8 * whole || all[0] == whole)
			return 1;

		double rest = 1 - count / whole;
		sum += freedom * (dispersion(series->slices[side], all) - rest);
		squared_error += 2 * freedom * square(rest);
		weight += count * square(rest);
	}
	return fmin(1, (fmax(sum, 0) + sqrt(squared_error)) / weight);
}

/*
 * A whole run passes through the same phases each time, but a window cuts them at random: there,
 * samples that come in bursts count for less.
 */
static struct noise_level level_of(const struct experiment *experiment, const struct series *series,
				   int side)
{
	const float *all = experiment->total.slices[side];
	double cost = 0, squares = 0, runs = experiment->run_counts[side];

	for (uint32_t run = 0; run < runs; run++) {
		cost += series->runs[side][run].cost;
		squares += series->runs[side][run].squares;
	}
	if (!cost)
		return (struct noise_level){ 0 };
	if (experiment->is_window)
		squares *= fmax(
			1, dispersion(series->slices[side], experiment->is_relative ? all : NULL));
	return (struct noise_level){ cost / runs, cost * cost / squares, squares / cost / runs };
}

/* Half a sample stands in for none, so that the logarithm exists. */
static double log_cost(double cost, double quantum)
{
	return log(fmax(cost, quantum / 2));
}

static double stall_drift_of(const struct series *series, double weight)
{
	if (!series->is_kernel)
		return MEMORY_DRIFT * series->stall_share;
	return KERNEL_DRIFT + INCIDENTAL_DRIFT * fmax(series->incidental_share,
						      KERNEL_BURST / fmax(weight, KERNEL_BURST));
}

/* `total` is NULL for the total itself. */
static struct estimate measure(const struct experiment *experiment, const struct series *series,
			       const struct estimate *total)
{
	struct estimate estimate = { 0 };

	for (int side = 0; side < 2; side++) {
		struct noise_level level = level_of(experiment, series, side);

		if (!level.quantum)
			level.quantum = total ? total->levels[side].quantum : 1;
		estimate.levels[side] = level;
		estimate.change += (side ? 1 : -1) * log_cost(level.cost, level.quantum);
		estimate.sampling_variance += 1 / fmax(level.count, 0.5);
		if (experiment->is_window && level.count > NOISE_SLICES)
			estimate.sampling_error += 2 / square(level.count) / (NOISE_SLICES - 1);
		if (total && level.cost)
			estimate.weight += level.cost / total->levels[side].cost / 2;
	}
	estimate.stall_drift = stall_drift_of(series, estimate.weight);
	return estimate;
}

/* Loads that hit the cache gather samples too, but only those that miss make a share waver. */
static double assumed_own_variance(const struct experiment *experiment, const struct series *series,
				   const struct estimate *estimate)
{
	double unsteady = unsteadiness(experiment, series);
	double exposure = series->stall_share * (MIN_EXPOSURE + unsteady / square(UNSTEADY));

	return square(OWN_DRIFT) + square(PHASE_DRIFT) * unsteady +
	       square(estimate->stall_drift * (series->is_kernel ? 1 : fmin(1, exposure)));
}

static double run_deviation(const struct experiment *experiment, const struct series *series,
			    const struct estimate *estimate, int side, uint32_t run)
{
	const struct noise_level *level = &estimate->levels[side];
	double quantum = level->quantum * experiment->run_counts[side];

	return log_cost(series->runs[side][run].cost, quantum) - log_cost(level->cost, quantum);
}

/*
 * The variance that drift adds to a change: what is `assumed` for one run, drawn towards the spread
 * of the repeats. `speeds`, unless NULL, are how far all functions moved together in each run.
 */
static struct variance drift_variance(const struct experiment *experiment,
				      const struct series *series, const struct estimate *estimate,
				      double assumed, double *const *speeds)
{
	double freedom = 0, squares = 0, sampling = 0, per_run = 0;

	for (int side = 0; side < 2; side++) {
		uint32_t runs = experiment->run_counts[side];

		per_run += 1.0 / runs;
		if (runs < 2 || !estimate->levels[side].count)
			continue;
		for (uint32_t run = 0; run < runs; run++)
			squares += square(run_deviation(experiment, series, estimate, side, run) -
					  (speeds ? speeds[side][run] : 0));
		freedom += runs - 1;
		sampling += (runs - 1) * runs / estimate->levels[side].count;
	}
	assumed *= experiment->counts_work ? square(WORK_FACTOR) : 1;

	double part = per_run / (PRIOR_FREEDOM + freedom);
	double value = part * (PRIOR_FREEDOM * assumed + fmax(0, squares - sampling));
	return (struct variance){ value, freedom ? 2 * square(part * squares) / freedom : 0 };
}

/* For each of a side's runs, how much slower than the side's mean its steadier functions were. */
static double *run_speeds(const struct experiment *experiment, const struct estimate *estimates,
			  int side)
{
	uint32_t runs = experiment->run_counts[side];
	double *speeds = xcalloc(runs, sizeof(*speeds)), weights = 0;

	for (size_t i = 0; i < arrlenu(experiment->functions) && runs > 1; i++) {
		const struct estimate *estimate = &estimates[i];
		double noise = runs / fmax(estimate->levels[side].count, 0.5);
		double weight = 1 / (noise + square(MACHINE_DRIFT) + square(estimate->stall_drift));

		if (noise > 0.1)
			continue;
		weights += weight;
		for (uint32_t run = 0; run < runs; run++)
			speeds[run] += weight * run_deviation(experiment, &experiment->functions[i],
							      estimate, side, run);
	}
	/* This weight on "no change" keeps a lone function from explaining its own spread away. */
	for (uint32_t run = 0; run < runs; run++)
		speeds[run] /= weights + 2 / square(MACHINE_DRIFT);
	return speeds;
}

/* Wilson's score interval, which holds for small counts too: its reach below or above `change`. */
static double sampling_reach(const struct estimate *estimate, double z, int sign)
{
	const struct noise_level *old = &estimate->levels[0], *new = &estimate->levels[1];

	if (!(sign < 0 ? new->count : old->count))
		return INFINITY;

	double spread =
		sign * z * sqrt(old->count * new->count / (old->count + new->count) + z *z / 4);
	double odds = (new->count + z *z / 2 + spread) / (old->count + z * z / 2 - spread);
	return fmax(0, sign * (log(odds * new->quantum / old->quantum) - estimate->change));
}

static uint32_t runs_needed(const struct experiment *experiment, double change, double z,
			    double variance)
{
	double now = 2 / (1.0 / experiment->run_counts[0] + 1.0 / experiment->run_counts[1]);
	double reach = fmax(fabs(change), log1p(SAME_PERCENT / 100.0));
	double runs = ceil(now * variance / (square(reach / z) - square(LASTING_DRIFT)));

	return runs > 0 && runs <= MAX_RUNS_ADVISED ? fmax(runs, floor(now) + 1) : 0;
}

/*
 * With few functions to hold it against, the machine's drift keeps even a well-sampled function's
 * interval wide. If neither its instructions nor its measured cost changed, it is still the same.
 */
static bool is_same(const struct series *series, const struct estimate *estimate)
{
	double limit = 1 + SAME_PERCENT / 100.0, error = sqrt(estimate->sampling_variance);

	if (series->change.high <= limit && series->change.low >= 1 / limit)
		return true;
	return series->code == CODE_UNCHANGED && error <= 0.1 &&
	       fabs(estimate->change) <= fmin(0.2, 0.04 + 2.5 * error);
}

/*
 * A shift that all functions share may be drift or may be real, so the interval holds both
 * readings: the change less the shift, and the change as measured.
 */
static void judge(const struct experiment *experiment, struct series *series,
		  const struct estimate *estimate, struct shift shift, double chance)
{
	double drift = shift.variance + shift.noisiness * estimate->own.value;
	double variance = drift + estimate->sampling_variance;
	double z = widen_quantile(
		normal_quantile(chance),
		(struct variance){ variance, estimate->own.error + estimate->sampling_error });
	double drift_reach = z * sqrt(drift + square(LASTING_DRIFT));
	double net = estimate->change - shift.mean;
	struct change *change = &series->change;

	change->low = exp(fmin(net - hypot(sampling_reach(estimate, z, -1), drift_reach),
			       estimate->change - sampling_reach(estimate, 2, -1)));
	change->high = exp(fmax(net + hypot(sampling_reach(estimate, z, 1), drift_reach),
				estimate->change + sampling_reach(estimate, 2, 1)));
	change->verdict = change->low > 1	      ? VERDICT_SLOWER
			  : change->high < 1	      ? VERDICT_FASTER
			  : is_same(series, estimate) ? VERDICT_SAME
						      : VERDICT_UNSURE;
	if (change->verdict == VERDICT_UNSURE)
		change->runs_needed = runs_needed(experiment, estimate->change, z, variance);
}

/* Hot functions get more of the allowance for false alarms: Bonferroni's rule, with weights. */
static double judge_functions(struct experiment *experiment, struct estimate *estimates,
			      double machine_variance)
{
	AUTO_FREE double *old_speeds = run_speeds(experiment, estimates, 0);
	AUTO_FREE double *new_speeds = run_speeds(experiment, estimates, 1);
	AUTO_ARRAY struct witness *witnesses = NULL;
	size_t count = arrlenu(experiment->functions);
	double edited_weight = 0;

	for (size_t i = 0; i < count; i++) {
		const struct series *series = &experiment->functions[i];
		struct estimate *estimate = &estimates[i];

		estimate->own = drift_variance(experiment, series, estimate,
					       assumed_own_variance(experiment, series, estimate),
					       (double *[]){ old_speeds, new_speeds });
		edited_weight += series->code == CODE_CHANGED ? estimate->weight : 0;
		arrput(witnesses, ((struct witness){ estimate->change, estimate->sampling_variance,
						     estimate->own.value }));
	}

	AUTO(common_drift) *common = common_drift_new(witnesses, machine_variance);
	for (size_t i = 0; i < count; i++) {
		struct series *series = &experiment->functions[i];
		double rate = FALSE_ALARM_RATE;

		if (series->code == CODE_CHANGED && edited_weight)
			rate += EDITED_ALARM_RATE / edited_weight;
		judge(experiment, series, &estimates[i], common_drift_without(common, i),
		      fmax(rate * estimates[i].weight, 1e-12));
	}
	return exp(common_drift_without(common, SIZE_MAX).mean);
}

double noise_judge(struct experiment *experiment)
{
	size_t count = arrlenu(experiment->functions);
	AUTO_FREE struct estimate *estimates = xcalloc(count, sizeof(*estimates));
	struct estimate total = measure(experiment, &experiment->total, NULL);
	double stall_drift = 0;

	experiment->total.change = (struct change){ .high = INFINITY };
	for (size_t i = 0; i < count; i++)
		experiment->functions[i].change = experiment->total.change;
	if (!total.levels[0].cost || !total.levels[1].cost)
		return 1;

	for (size_t i = 0; i < count; i++) {
		estimates[i] = measure(experiment, &experiment->functions[i], &total);
		stall_drift += estimates[i].weight * fmin(estimates[i].stall_drift, MEMORY_DRIFT);
	}
	/* Functions that wait for memory drift partly together, and move every other's share. */
	double assumed = square(experiment->is_relative ? OWN_DRIFT : MACHINE_DRIFT) +
			 square(stall_drift / 3);
	total.own = drift_variance(experiment, &experiment->total, &total, assumed, NULL);
	if (!experiment->is_relative)
		judge(experiment, &experiment->total, &total, (struct shift){ .noisiness = 1 },
		      FALSE_ALARM_RATE);
	return judge_functions(experiment, estimates, total.own.value + square(LASTING_DRIFT));
}
