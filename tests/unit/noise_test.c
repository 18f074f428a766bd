/* The noise model against simulated machines whose true changes are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/diff/noise.h"

enum {
	FUNCTIONS = 40,
	MAX_RUNS = 16,
	TRIALS = 200,
};

struct scenario {
	uint32_t runs;
	double machine_drift;
	double first_factor, rest_factor; /* the true ratios of function 0 and of the others */
	double first_drift; /* more drift for function 0, which nothing in it betrays */
	bool is_bursty;	    /* runs are windows on a program with phases */
};

struct outcome {
	int first[VERDICT_GONE + 1], total[VERDICT_GONE + 1];
	int rest_changed; /* trials with a verdict of change on any other function */
	int covered;	  /* trials in which function 0's interval held its true ratio */
	uint32_t runs_needed;
};

static double normal(unsigned short *seed)
{
	return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

static double poisson(unsigned short *seed, double mean)
{
	double count = 0;

	if (mean > 50)
		return fmax(0, round(mean + sqrt(mean) * normal(seed)));
	for (double left = mean; (left += log(1 - erand48(seed))) > 0;)
		count++;
	return count;
}

static bool is_memory_bound(int function)
{
	return function % 4 == 3;
}

static void simulate_run(const struct scenario *scenario, struct experiment *experiment, int side,
			 uint32_t run, unsigned short *seed)
{
	double machine = scenario->machine_drift * normal(seed);

	for (int f = 0; f < FUNCTIONS; f++) {
		double own = is_memory_bound(f) ? 0.3 : f ? 0.015 : 0.015 + scenario->first_drift;
		double wander = scenario->is_bursty ? 0.7 : is_memory_bound(f) ? 0.2 : 0;
		double factor = !side ? 1 : f ? scenario->rest_factor : scenario->first_factor;
		double mean = 5000 * pow(f + 1, -1.3) * factor * exp(machine + own * normal(seed));
		struct series *both[] = { &experiment->functions[f], &experiment->total };

		for (int slice = 0; slice < NOISE_SLICES; slice++) {
			double count =
				poisson(seed, mean / NOISE_SLICES * exp(wander * normal(seed)));

			for (int i = 0; i < 2; i++) {
				both[i]->runs[side][run].cost += count;
				both[i]->runs[side][run].squares += count;
				both[i]->slices[side][slice] += (float)count;
			}
		}
	}
}

static void run_trial(const struct scenario *scenario, unsigned short *seed,
		      struct outcome *outcome)
{
	struct run_tally tallies[FUNCTIONS + 1][2][MAX_RUNS] = { 0 };
	struct experiment experiment = {
		.total.runs = { tallies[FUNCTIONS][0], tallies[FUNCTIONS][1] },
		.run_counts = { scenario->runs, scenario->runs },
		.is_window = scenario->is_bursty,
	};
	bool rest_changed = false;

	for (int f = 0; f < FUNCTIONS; f++)
		arrput(experiment.functions,
		       ((struct series){ .runs = { tallies[f][0], tallies[f][1] },
					 .stall_share = is_memory_bound(f) }));
	for (uint32_t run = 0; run < 2 * scenario->runs; run++)
		simulate_run(scenario, &experiment, (int)(run % 2), run / 2, seed);
	noise_judge(&experiment);

	const struct change *first = &experiment.functions[0].change;
	for (int f = 1; f < FUNCTIONS; f++)
		rest_changed |= verdict_is_change(experiment.functions[f].change.verdict);
	outcome->first[first->verdict]++;
	outcome->total[experiment.total.change.verdict]++;
	outcome->rest_changed += rest_changed;
	outcome->covered +=
		first->low <= scenario->first_factor && scenario->first_factor <= first->high;
	outcome->runs_needed = MAX(outcome->runs_needed, experiment.total.change.runs_needed);
	arrfree(experiment.functions);
}

static struct outcome simulate(struct scenario scenario)
{
	unsigned short seed[3] = { 1, 2, 3 };
	struct outcome outcome = { 0 };

	for (int trial = 0; trial < TRIALS; trial++)
		run_trial(&scenario, seed, &outcome);
	return outcome;
}

static struct scenario ordinary(uint32_t runs, double first_factor, double rest_factor)
{
	return (struct scenario){ .runs = runs,
				  .machine_drift = 0.05,
				  .first_factor = first_factor,
				  .rest_factor = rest_factor };
}

static int changes(const int *verdicts)
{
	return verdicts[VERDICT_SLOWER] + verdicts[VERDICT_FASTER];
}

static void assert_quiet(struct outcome outcome)
{
	assert_in_range(changes(outcome.first) + changes(outcome.total) + outcome.rest_changed, 0,
			TRIALS / 20);
}

static void identical_programs_get_no_verdict(UNUSED void **state)
{
	assert_quiet(simulate(ordinary(1, 1, 1)));
	assert_quiet(simulate(ordinary(2, 1, 1)));
	assert_quiet(simulate(ordinary(5, 1, 1)));
}

static void bursts_in_a_window_are_not_changes(UNUSED void **state)
{
	struct scenario scenario = ordinary(1, 1, 1);

	scenario.is_bursty = true;
	assert_quiet(simulate(scenario));
}

static void repeats_reveal_drift_that_was_not_assumed(UNUSED void **state)
{
	struct scenario scenario = ordinary(6, 1, 1);

	scenario.first_drift = 0.15;
	scenario.machine_drift = 0.15;
	assert_quiet(simulate(scenario));
}

static void a_fifth_more_is_found(UNUSED void **state)
{
	struct scenario scenario = ordinary(1, 1.2, 1);

	scenario.machine_drift = 0.04;

	struct outcome outcome = simulate(scenario);
	assert_in_range(outcome.first[VERDICT_SLOWER], TRIALS * 19 / 20, TRIALS);
	assert_in_range(outcome.covered, TRIALS * 49 / 50, TRIALS);
	assert_in_range(outcome.rest_changed, 0, TRIALS / 20);
}

static void others_getting_slower_makes_nothing_faster(UNUSED void **state)
{
	assert_in_range(simulate(ordinary(1, 3, 1)).rest_changed, 0, TRIALS / 20);
	assert_in_range(changes(simulate(ordinary(1, 1, 3)).first), 0, TRIALS / 20);
}

static void one_pair_cannot_tell_a_uniform_slowdown_from_drift(UNUSED void **state)
{
	struct outcome once = simulate(ordinary(1, 1.12, 1.12));

	assert_in_range(once.total[VERDICT_UNSURE], TRIALS * 4 / 5, TRIALS);
	assert_int_equal(once.total[VERDICT_SAME], 0);
	assert_in_range(once.runs_needed, 2, MAX_RUNS);
	assert_in_range(simulate(ordinary(once.runs_needed, 1.12, 1.12)).total[VERDICT_SLOWER],
			TRIALS * 3 / 4, TRIALS);
}

static void a_large_uniform_slowdown_is_not_drift(UNUSED void **state)
{
	struct outcome outcome = simulate(ordinary(1, 2, 2));

	assert_int_equal(outcome.total[VERDICT_SLOWER], TRIALS);
	assert_in_range(outcome.first[VERDICT_SLOWER], TRIALS * 19 / 20, TRIALS);
}

static void enough_repeats_show_sameness(UNUSED void **state)
{
	assert_in_range(simulate(ordinary(MAX_RUNS, 1, 1)).total[VERDICT_SAME], TRIALS * 3 / 4,
			TRIALS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(identical_programs_get_no_verdict),
		cmocka_unit_test(bursts_in_a_window_are_not_changes),
		cmocka_unit_test(repeats_reveal_drift_that_was_not_assumed),
		cmocka_unit_test(a_fifth_more_is_found),
		cmocka_unit_test(others_getting_slower_makes_nothing_faster),
		cmocka_unit_test(one_pair_cannot_tell_a_uniform_slowdown_from_drift),
		cmocka_unit_test(a_large_uniform_slowdown_is_not_drift),
		cmocka_unit_test(enough_repeats_show_sameness),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
