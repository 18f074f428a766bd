#include "analysis/diff/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/diff/diff_steps.h"
#include "analysis/words.h"
#include "base/clock.h"

#define MAX_WEIGHT 1e9

static const char *const measure_names[] = {
	[MEASURE_ABSOLUTE] = "absolute",
	[MEASURE_RATE] = "rate",
	[MEASURE_SHARE] = "share",
};

const char *diff_measure_name(enum diff_measure measure)
{
	return measure_names[measure];
}

static bool parse_weights(const char *text, double weights[SIDE_COUNT])
{
	for_each_side(side) {
		char *end;

		weights[side] = strtod(text, &end);
		if (*end != (side == OLD ? ':' : '\0') ||
		    !(weights[side] >= 1 / MAX_WEIGHT && weights[side] <= MAX_WEIGHT))
			return false;
		text = end + 1;
	}
	return true;
}

static bool parse_word(const char *word, struct diff_options *options)
{
	for (size_t measure = MEASURE_ABSOLUTE; measure < ARRAY_SIZE(measure_names); measure++) {
		if (strcmp(word, measure_names[measure]) == 0) {
			options->measure = measure;
			return true;
		}
	}
	return parse_weights(word, options->weights);
}

int diff_parse_measure(const char *text, struct diff_options *options, struct error *err)
{
	AUTO_WORDS char **words = words_split(text);
	bool is_valid = words;

	array_for_each(word, words)
		is_valid &= parse_word(*word, options);
	if (!is_valid)
		return error_set(
			err, "'%s' is not absolute, rate, share, or positive weights as OLD:NEW",
			text);
	return 0;
}

struct run_window *diff_run_windows(const struct selection *selection)
{
	const struct filter *filter = &selection->filter;
	struct run_window *windows = NULL;
	uint64_t start_ns = 0;

	array_for_each(run, selection->profile->runs)
		if (!run->duration_ns)
			return NULL;
	array_for_each(run, selection->profile->runs) {
		uint64_t end_ns = start_ns + MIN(run->duration_ns, UINT64_MAX - start_ns);
		struct run_window window = { MAX(start_ns, filter->from_ns),
					     MIN(end_ns, filter->to_ns ?: UINT64_MAX) };

		if (window.from_ns < window.to_ns)
			arrput(windows, window);
		start_ns = end_ns;
	}
	return windows;
}

static double seconds_of(const struct selection *selection)
{
	AUTO_ARRAY struct run_window *windows = diff_run_windows(selection);
	double seconds = 0;

	array_for_each(window, windows)
		seconds += (double)(window->to_ns - window->from_ns) / NS_PER_SECOND;
	return seconds;
}

static bool ran_to_end(const struct profile *profile)
{
	array_for_each(run, profile->runs)
		if (!run->ran_to_end)
			return false;
	return profile->runs;
}

bool diff_sides_ran_to_end(const struct diff *diff)
{
	return ran_to_end(diff->sides[OLD].profile) && ran_to_end(diff->sides[NEW].profile);
}

static const char *keep(struct diff *diff, char *text)
{
	const char *kept = intern_get(diff->storage, intern_string(diff->storage, text));

	free(text);
	return kept;
}

static void warn(struct diff *diff, char *text)
{
	const char *kept = keep(diff, text);

	arrput(diff->warnings, kept);
}

static const char *event_name(const struct diff_side *side)
{
	return profile_string(side->profile, selection_event(side->selection)->name);
}

/* What an event counts, less its modifiers: perf has several names for some. To be freed. */
static char *event_kind(const char *name)
{
	static const char *const synonyms[][2] = { { "task-clock", "cpu-clock" },
						   { "cpu-cycles", "cycles" },
						   { "cpu/cycles/", "cycles" },
						   { "branch-instructions", "branches" } };
	const char *colon = strrchr(name, ':');
	bool has_modifiers = colon && !colon[1 + strspn(colon + 1, "ukhpPGH")];
	char *kind = xasprintf("%.*s", (int)(has_modifiers ? (size_t)(colon - name) : strlen(name)),
			       name);

	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
		if (strcmp(kind, synonyms[i][0]) == 0) {
			free(kind);
			return xstrdup(synonyms[i][1]);
		}
	}
	return kind;
}

static int check_events(struct diff *diff, struct error *err)
{
	const char *old = event_name(&diff->sides[OLD]), *new = event_name(&diff->sides[NEW]);
	AUTO_FREE char *old_kind = event_kind(old);
	AUTO_FREE char *new_kind = event_kind(new);

	if (strcmp(old_kind, new_kind) != 0)
		return error_set(
			err,
			"cannot compare different events: %s has %s, and %s has %s; record both with the same -e",
			diff->options.names[OLD], *old ? old : "no named event",
			diff->options.names[NEW], *new ? new : "no named event");
	if (strcmp(old, new) != 0)
		warn(diff, xasprintf("the events differ in detail: %s, then %s", old, new));
	for_each_side(side)
		if (!diff->sides[side].selection->total.period)
			return error_set(err, "%s has no samples to compare%s",
					 diff->options.names[side],
					 diff->sides[side].selection->unfiltered_samples
						 ? " that pass the filters"
						 : "");
	return 0;
}

static int choose_measure(struct diff *diff, struct error *err)
{
	enum diff_measure *measure = &diff->options.measure;
	bool is_timed =
		seconds_of(diff->sides[OLD].selection) && seconds_of(diff->sides[NEW].selection);

	if (*measure == MEASURE_RATE && !is_timed)
		return error_set(err,
				 "cannot compare rates: the length of a recording is not known");
	if (*measure == MEASURE_AUTO)
		*measure = diff_sides_ran_to_end(diff) ? MEASURE_ABSOLUTE
			   : is_timed		       ? MEASURE_RATE
						       : MEASURE_SHARE;
	return 0;
}

static void set_scales(struct diff *diff)
{
	enum diff_measure measure = diff->options.measure;
	bool is_time = selection_event(diff->sides[NEW].selection)->flags & EVENT_COUNTS_NS;
	AUTO_FREE char *kind = event_kind(event_name(&diff->sides[NEW]));

	diff->unit = measure == MEASURE_SHARE
			     ? "percent"
			     : keep(diff, xasprintf("%s%s",
						    is_time ? "ms"
						    : *kind ? kind
							    : "samples",
						    measure == MEASURE_RATE ? "/s" : ""));
	for_each_side(side) {
		struct diff_side *from = &diff->sides[side];
		AUTO_ARRAY struct run_window *windows = diff_run_windows(from->selection);
		double per_unit = is_time ? NS_PER_MS : 1;

		from->run_count = arrlenu(windows) ?: MAX(arrlenu(from->profile->runs), 1);
		from->scale = diff->options.weights[side] ?: 1;
		if (measure == MEASURE_SHARE)
			from->scale *= 100 / (double)from->selection->total.period;
		else if (measure == MEASURE_RATE)
			from->scale /= per_unit * seconds_of(from->selection);
		else
			from->scale /= per_unit * from->run_count;
	}
}

static void compare_runs(struct diff *diff)
{
	static const char *const methods[] = { [METHOD_BPF] = "BPF",
					       [METHOD_STACK_COPY] = "stack copies",
					       [METHOD_PERF_DATA] = "perf",
					       [METHOD_FOLDED] = "folded text" };
	const struct profile *old = diff->sides[OLD].profile;
	bool commands_differ = false, methods_differ = false;

	for_each_side(side) {
		const struct profile *profile = diff->sides[side].profile;

		array_for_each(run, old->runs ? profile->runs : NULL) {
			const char *first = profile_string(old, old->runs->command);
			const char *command = profile_string(profile, run->command);

			if (!commands_differ &&
			    (commands_differ = *first && *command && strcmp(first, command) != 0))
				warn(diff, xasprintf("the commands differ: '%s', then '%s'", first,
						     command));
			if (!methods_differ && (methods_differ = run->method != old->runs->method))
				warn(diff,
				     xasprintf("the capture modes differ: %s, then %s",
					       methods[old->runs->method], methods[run->method]));
		}
	}
	if (ran_to_end(old) != ran_to_end(diff->sides[NEW].profile))
		warn(diff,
		     xasprintf(
			     "the capture modes differ: only the %s side is a command that ran to its end",
			     ran_to_end(old) ? "old" : "new"));
}

static void warn_of_losses(struct diff *diff, enum side side)
{
	double lost = 0, kept = (double)diff->sides[side].selection->unfiltered_samples;

	array_for_each(loss, diff->sides[side].profile->losses)
		lost += (double)loss->count;
	if (lost > kept / 100)
		warn(diff, xasprintf("%s lost %.0f%% of its samples, so its costs are too low",
				     diff->options.names[side], 100 * lost / (lost + kept)));
}

/* A change counts by its size, and what did not change by its cost. */
static double importance(const struct diff *diff, const struct function_pair *pair)
{
	double old = diff_cost(diff, OLD, pair->self[OLD]),
	       new = diff_cost(diff, NEW, pair->self[NEW]);

	return verdict_is_change(pair->change.verdict) ? fabs(new - old) : fmax(old, new);
}

static int by_importance(const void *left, const void *right, void *context)
{
	const struct diff *diff = context;
	const struct function_pair *a = &diff->pairs[*(const uint32_t *)left];
	const struct function_pair *b = &diff->pairs[*(const uint32_t *)right];

	return COMPARE(verdict_is_change(b->change.verdict), verdict_is_change(a->change.verdict))
		?: COMPARE(importance(diff, b), importance(diff, a)) ?: strcmp(a->name, b->name) ?: COMPARE(a, b);
}

static void pair_up(struct diff *diff)
{
	uint32_t *classes[SIDE_COUNT];

	diff_pair_objects(diff, classes);
	diff_pair_functions(diff, classes);
	for_each_side(side)
		free(classes[side]);
	diff_assign_samples(diff);
	array_for_each(pair, diff->pairs)
		if (pair->self[OLD].samples || pair->self[NEW].samples)
			arrput(diff->ranking, pair - diff->pairs);
}

int diff_new(const struct selection *old, const struct selection *new,
	     const struct diff_options *options, struct diff **out, struct error *err)
{
	AUTO(diff) *diff = NEW(struct diff);

	*diff = (struct diff){ .options = *options,
			       .sides = { { .selection = old, .profile = old->profile },
					  { .selection = new, .profile = new->profile } },
			       .storage = intern_new() };
	diff->options.names[OLD] = options->names[OLD] ?: "the old side";
	diff->options.names[NEW] = options->names[NEW] ?: "the new side";
	if (check_events(diff, err) < 0 || choose_measure(diff, err) < 0)
		return -1;
	set_scales(diff);
	compare_runs(diff);
	for_each_side(side)
		warn_of_losses(diff, side);
	pair_up(diff);
	diff_judge(diff);
	array_sort_with(diff->ranking, by_importance, diff);
	*out = TAKE(diff);
	return 0;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	for_each_side(side) {
		free(diff->sides[side].twin_of_object);
		free(diff->sides[side].pair_of_function);
		free(diff->sides[side].pair_of_sample);
	}
	arrfree(diff->pairs);
	arrfree(diff->ranking);
	arrfree(diff->warnings);
	intern_free(diff->storage);
	free(diff);
}
