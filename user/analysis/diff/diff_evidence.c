/* Gathers from the samples and the code what the noise model needs, and records its verdicts. */
#include <string.h>

#include "analysis/diff/diff_steps.h"
#include "analysis/diff/shape.h"
#include "analysis/functions.h"

/* Assumed for code that cannot be looked at. */
#define UNKNOWN_STALL_SHARE 0.4

/* Accesses that hit the cache are spread thin; one that misses gathers this part of a function. */
#define MIN_STALL_SHARE 0.04

enum {
	MIN_SAMPLES_TO_DECODE = 20, /* with fewer, sampling error outweighs any drift */
	MAX_DECODED = 500,	    /* functions of a side */
};

struct evidence {
	struct diff *diff;
	struct experiment experiment; /* its functions are those of the ranking */
	uint32_t *series_of_pair;
	double *samples_of_pair;
	struct run_tally *tallies;
};

/* The samples of one location that went to one pair. */
struct site {
	uint64_t samples;
	uint32_t pair;
};

static struct series *series_of(const struct evidence *evidence, uint32_t pair)
{
	return &evidence->experiment.functions[evidence->series_of_pair[pair]];
}

/* Of its samples on both sides. */
static double part_of_pair(const struct evidence *evidence, uint32_t pair, uint64_t samples)
{
	return (double)samples / evidence->samples_of_pair[pair];
}

static bool is_worth_decoding(const struct diff *diff, enum side side,
			      const struct function_pair *pair)
{
	return pair->self[side].samples >=
	       MAX(MIN_SAMPLES_TO_DECODE, diff->sides[side].selection->total.samples / MAX_DECODED);
}

static size_t window_at(const struct run_window *windows, uint64_t time_ns)
{
	size_t begun = bisect(i, arrlenu(windows), windows[i].from_ns <= time_ns);

	return begun ? begun - 1 : 0;
}

static int slice_at(const struct run_window *window, uint64_t time_ns)
{
	double part = (double)(time_ns - MIN(time_ns, window->from_ns)) /
		      (double)(window->to_ns - window->from_ns);

	return (int)MIN(part * NOISE_SLICES, NOISE_SLICES - 1);
}

/* What makes the periods of each run a cost: for rates and shares, each has its own scale. */
static double *run_scales(const struct diff *diff, enum side side, const struct run_window *windows)
{
	const struct diff_side *from = &diff->sides[side];
	size_t count = MAX(arrlenu(windows), 1);
	double *scales = xcalloc(count, sizeof(*scales)), whole = 0;

	for (size_t run = 0; run < count; run++)
		scales[run] = windows && diff->options.measure == MEASURE_RATE
				      ? (double)(windows[run].to_ns - windows[run].from_ns)
				      : 1;
	if (diff->options.measure == MEASURE_SHARE) {
		array_for_each(id, from->selection->samples) {
			const struct sample *sample = &from->profile->samples[*id];

			scales[window_at(windows, sample->time_ns)] += (double)sample->period;
		}
	}
	for (size_t run = 0; run < count; run++)
		whole += scales[run];
	for (size_t run = 0; run < count; run++)
		scales[run] = from->scale * whole / scales[run];
	return scales;
}

static void tally_samples(struct evidence *evidence, enum side side,
			  const struct run_window *windows)
{
	const struct diff_side *from = &evidence->diff->sides[side];
	AUTO_FREE double *scales = run_scales(evidence->diff, side, windows);

	for (size_t i = 0; i < arrlenu(from->selection->samples); i++) {
		const struct sample *sample = &from->profile->samples[from->selection->samples[i]];
		size_t run = window_at(windows, sample->time_ns);
		int slice = windows ? slice_at(&windows[run], sample->time_ns) : 0;
		double cost = scales[run] * (double)sample->period;

		if (!sample->count)
			continue;
		evidence->samples_of_pair[from->pair_of_sample[i]] += (double)sample->count;

		struct series *both[] = { series_of(evidence, from->pair_of_sample[i]),
					  &evidence->experiment.total };
		for (size_t j = 0; j < ARRAY_SIZE(both); j++) {
			both[j]->runs[side][run].cost += cost;
			both[j]->runs[side][run].squares += cost * cost / (double)sample->count;
			both[j]->slices[side][slice] += (float)sample->count;
		}
	}
}

/* One for each of the side's locations. */
static struct site *list_sites(const struct diff_side *side)
{
	struct site *sites = xcalloc(arrlenu(side->profile->locations), sizeof(*sites));

	for (size_t i = 0; i < arrlenu(side->selection->samples); i++) {
		uint32_t sample = side->selection->samples[i];
		struct site *site = &sites[leaf_location(side->profile, sample)];

		site->samples += side->profile->samples[sample].count;
		site->pair = side->pair_of_sample[i];
	}
	return sites;
}

/* A timer's sample lands on the instruction after the one that waited. */
static bool may_be_stalled(const struct profile *profile, const struct code *code, uint64_t addr,
			   struct instruction **listings)
{
	struct instruction **list = &listings[code - profile->code];

	if (shape_may_miss(profile, code, addr))
		return true;
	if (!*list)
		*list = instruction_list(profile, code);

	uint32_t before = instruction_find(*list, addr - 1);
	return before != NO_ID && shape_may_miss(profile, code, (*list)[before].addr);
}

static void find_stalls(struct evidence *evidence, enum side side, const struct site *sites)
{
	const struct profile *profile = evidence->diff->sides[side].profile;
	AUTO_FREE struct instruction **listings =
		xcalloc(arrlenu(profile->code), sizeof(*listings));

	for (size_t id = 0; id < arrlenu(profile->locations); id++) {
		if (!sites[id].samples)
			continue;

		const struct location *at = &profile->locations[id];
		const struct weight *self = evidence->diff->pairs[sites[id].pair].self;
		struct series *series = series_of(evidence, sites[id].pair);
		double samples = (double)sites[id].samples;
		double share = part_of_pair(evidence, sites[id].pair, sites[id].samples);
		const struct code *code =
			!is_worth_decoding(evidence->diff, side,
					   &evidence->diff->pairs[sites[id].pair])
				? NULL
				: instruction_code_at(profile, at->object, at->addr);

		if (!code)
			series->stall_share += UNKNOWN_STALL_SHARE * share;
		else if (samples >= MIN_STALL_SHARE * (double)self[side].samples &&
			 may_be_stalled(profile, code, at->addr, listings))
			series->stall_share += share;
	}
	for (size_t i = 0; i < arrlenu(profile->code); i++)
		arrfree(listings[i]);
}

/* For each pair, the location with most of its samples, or none. */
static uint32_t *find_hottest(const struct diff *diff, enum side side, const struct site *sites)
{
	uint32_t *hottest = ids_new(arrlenu(diff->pairs));

	for (uint32_t id = 0; id < arrlenu(diff->sides[side].profile->locations); id++) {
		if (!sites[id].samples)
			continue;

		uint32_t *best = &hottest[sites[id].pair];
		if (*best == NO_ID || sites[id].samples > sites[*best].samples)
			*best = id;
	}
	return hottest;
}

/* 0 without code. `hashes` remembers each symbol's, since many functions are inlined into one. */
static uint64_t hash_around(const struct profile *profile, uint32_t location, uint64_t *hashes)
{
	const struct location *at = &profile->locations[location];
	const struct code *code = instruction_code_at(profile, at->object, at->addr);

	if (!code)
		return 0;
	if (!hashes[code - profile->code]) {
		AUTO_ARRAY uint32_t *shapes = shape_of_code(profile, code);

		hashes[code - profile->code] = shape_hash(shapes);
	}
	return hashes[code - profile->code];
}

static void find_code_changes(struct diff *diff, struct site *const sites[SIDE_COUNT])
{
	const struct profile *old = diff->sides[OLD].profile, *new = diff->sides[NEW].profile;
	AUTO_FREE uint32_t *old_spots = find_hottest(diff, OLD, sites[OLD]);
	AUTO_FREE uint32_t *new_spots = find_hottest(diff, NEW, sites[NEW]);
	AUTO_FREE uint64_t *old_hashes = xcalloc(arrlenu(old->code), sizeof(uint64_t));
	AUTO_FREE uint64_t *new_hashes = xcalloc(arrlenu(new->code), sizeof(uint64_t));

	for (size_t i = 0; i < arrlenu(diff->pairs); i++) {
		struct function_pair *pair = &diff->pairs[i];

		if (old_spots[i] == NO_ID || new_spots[i] == NO_ID ||
		    pair->pairing == PAIRED_AS_REST)
			continue;
		if (diff->sides[OLD].twin_of_object[old->locations[old_spots[i]].object] != NO_ID) {
			pair->code = CODE_UNCHANGED;
		} else if (is_worth_decoding(diff, OLD, pair) ||
			   is_worth_decoding(diff, NEW, pair)) {
			uint64_t before = hash_around(old, old_spots[i], old_hashes);
			uint64_t after = hash_around(new, new_spots[i], new_hashes);

			if (before && after)
				pair->code = before == after ? CODE_UNCHANGED : CODE_CHANGED;
		}
	}
}

/* For each stack, whether it is within a system call. */
static bool *find_system_calls(const struct profile *profile)
{
	AUTO_FREE bool *is_entry = xcalloc(arrlenu(profile->functions), sizeof(bool));
	bool *is_within = xcalloc(arrlenu(profile->stacks), sizeof(bool));

	for (uint32_t id = 0; id < arrlenu(profile->functions); id++)
		is_entry[id] = function_is_kernel(profile, id) &&
			       strcasestr(function_name(profile, id), "syscall");
	array_for_each(node, profile->stacks)
		is_within[node - profile->stacks] =
			(node->parent != NO_ID && is_within[node->parent]) ||
			is_entry[profile->frames[profile->locations[node->location].frame]
					 .function];
	return is_within;
}

static void find_incidental_work(struct evidence *evidence, enum side side)
{
	const struct diff_side *from = &evidence->diff->sides[side];
	AUTO_FREE bool *is_asked_for = find_system_calls(from->profile);

	for (size_t i = 0; i < arrlenu(from->selection->samples); i++) {
		const struct sample *sample = &from->profile->samples[from->selection->samples[i]];
		uint32_t pair = from->pair_of_sample[i];

		if (sample->count && series_of(evidence, pair)->is_kernel &&
		    !is_asked_for[sample->stack])
			series_of(evidence, pair)->incidental_share +=
				part_of_pair(evidence, pair, sample->count);
	}
}

static void read_code(struct evidence *evidence)
{
	struct diff *diff = evidence->diff;
	AUTO_FREE struct site *old_sites = list_sites(&diff->sides[OLD]);
	AUTO_FREE struct site *new_sites = list_sites(&diff->sides[NEW]);

	find_stalls(evidence, OLD, old_sites);
	find_stalls(evidence, NEW, new_sites);
	find_code_changes(diff, (struct site *[]){ old_sites, new_sites });
	for (size_t i = 0; i < arrlenu(evidence->experiment.functions); i++) {
		const struct function_pair *pair = &diff->pairs[diff->ranking[i]];
		enum side side = pair->functions[NEW] == NO_ID ? OLD : NEW;
		struct series *series = &evidence->experiment.functions[i];

		series->code = pair->code;
		series->is_kernel =
			function_is_kernel(diff->sides[side].profile, pair->functions[side]);
	}
}

static void make_series(struct evidence *evidence)
{
	struct experiment *experiment = &evidence->experiment;
	const uint32_t *ranking = evidence->diff->ranking;
	size_t count = arrlenu(ranking),
	       runs = experiment->run_counts[OLD] + experiment->run_counts[NEW];

	evidence->series_of_pair = xcalloc(arrlenu(evidence->diff->pairs), sizeof(uint32_t));
	evidence->samples_of_pair = xcalloc(arrlenu(evidence->diff->pairs), sizeof(double));
	evidence->tallies = xcalloc(count + 1, runs * sizeof(struct run_tally));
	for (size_t i = 0; i <= count; i++) {
		struct run_tally *first = &evidence->tallies[i * runs];
		struct series series = { .runs = { first, first + experiment->run_counts[OLD] } };

		if (i == count) {
			experiment->total = series;
		} else {
			evidence->series_of_pair[ranking[i]] = i;
			arrput(experiment->functions, series);
		}
	}
}

static bool counts_work(const struct selection *selection)
{
	const char *name = profile_string(selection->profile, selection_event(selection)->name);

	return strstr(name, "instructions") || strstr(name, "branches");
}

static enum verdict final_verdict(const struct function_pair *pair)
{
	if (pair->change.verdict == VERDICT_SLOWER && pair->functions[OLD] == NO_ID)
		return VERDICT_NEW;
	if (pair->change.verdict == VERDICT_FASTER && pair->functions[NEW] == NO_ID)
		return VERDICT_GONE;
	return pair->change.verdict;
}

void diff_judge(struct diff *diff)
{
	AUTO_ARRAY struct run_window *old = diff_run_windows(diff->sides[OLD].selection);
	AUTO_ARRAY struct run_window *new = diff_run_windows(diff->sides[NEW].selection);
	struct evidence evidence = { .diff = diff };
	struct experiment *experiment = &evidence.experiment;

	*experiment = (struct experiment){
		.run_counts = { MAX(arrlenu(old), 1), MAX(arrlenu(new), 1) },
		.is_window = old && new && !diff_sides_ran_to_end(diff),
		.is_relative = diff->options.measure == MEASURE_SHARE,
		.counts_work = counts_work(diff->sides[NEW].selection),
	};
	make_series(&evidence);
	tally_samples(&evidence, OLD, old);
	tally_samples(&evidence, NEW, new);
	read_code(&evidence);
	for_each_side(side)
		find_incidental_work(&evidence, side);

	diff->drift = noise_judge(experiment);
	diff->total = experiment->total.change;
	for (size_t i = 0; i < arrlenu(experiment->functions); i++) {
		struct function_pair *pair = &diff->pairs[diff->ranking[i]];

		pair->change = experiment->functions[i].change;
		pair->change.verdict = final_verdict(pair);
	}
	arrfree(experiment->functions);
	free(evidence.series_of_pair);
	free(evidence.samples_of_pair);
	free(evidence.tallies);
}
