/* The verdict for CI. */
#include <math.h>

#include "analysis/diff/diff_report.h"

/* A function with less of the total than this can neither fail a build nor leave it undecided. */
#define MIN_PERCENT 1.0

struct finding {
	enum gate_result result;
	const char *name;
	double ratio;
	struct change change;
};

/* Keeps the first of the gravest findings. */
static void examine(const struct diff *diff, const char *name, struct cost_pair costs,
		    struct change change, struct finding *worst)
{
	double limit = 1 + diff->options.gate_percent / 100, ratio = costs.of[NEW] / costs.of[OLD];
	enum gate_result result = change.verdict == VERDICT_SLOWER && ratio > limit ? GATE_FAILED
				  : change.high > limit				    ? GATE_UNDECIDED
										    : GATE_PASSED;

	if (result > worst->result)
		*worst = (struct finding){ result, name, ratio, change };
}

/* New code has no ratio, so what it adds, less what went, is held against the old total. */
static void examine_new_code(const struct diff *diff, struct finding *worst)
{
	double before = diff_total_costs(diff).of[OLD], after = before;

	array_for_each(id, diff->ranking) {
		const struct function_pair *pair = &diff->pairs[*id];
		struct cost_pair costs = diff_costs(diff, pair->self);

		/* Work that moved into a new function left an old one faster. */
		if (verdict_is_change(pair->change.verdict) &&
		    pair->change.verdict != VERDICT_SLOWER)
			after += costs.of[NEW] - costs.of[OLD];
	}
	if (after > before)
		examine(diff, "the program, through new functions,",
			(struct cost_pair){ { before, after } },
			(struct change){ .verdict = VERDICT_SLOWER }, worst);
}

static char *explain(const struct finding *finding, double percent)
{
	if (finding->result == GATE_PASSED)
		return xasprintf("Passed: nothing is slower by more than %g%%", percent);
	if (finding->result == GATE_FAILED && !isfinite(finding->ratio))
		return xasprintf("Failed: %s is slower, and cost nothing before", finding->name);
	if (finding->result == GATE_FAILED)
		return xasprintf("Failed: %s is slower by %.0f%%, which is above %g%%",
				 finding->name, 100 * (finding->ratio - 1), percent);
	return xasprintf(
		"Could not decide: %s may be slower by more than %g%%; give more or longer runs",
		finding->name, percent);
}

enum gate_result diff_gate(const struct diff *diff, char **reason)
{
	struct finding worst = { .result = GATE_PASSED };

	if (diff->options.measure != MEASURE_SHARE)
		examine(diff, "the whole program", diff_total_costs(diff), diff->total, &worst);
	array_for_each(id, diff->ranking) {
		const struct function_pair *pair = &diff->pairs[*id];
		struct cost_pair costs = diff_costs(diff, pair->self);

		if (pair->change.verdict != VERDICT_NEW && diff_percent(diff, costs) >= MIN_PERCENT)
			examine(diff, pair->name, costs, pair->change, &worst);
	}
	examine_new_code(diff, &worst);
	*reason = explain(&worst, diff->options.gate_percent);
	return worst.result;
}
