#include "analysis/code/loops.h"

#include <math.h>
#include <string.h>

#include "analysis/run_lengths.h"
#include "base/text.h"

enum {
	/* With no event in N trials, the rate is under 3/N at 95% confidence. */
	RULE_OF_THREE = 3,
	COMPARABLE_PERCENT = 90,
};

struct loop_tally {
	struct run_lengths *lengths; /* from their entry; NULL until one is seen */
	struct run_lengths *rests;   /* from a sample within them; likewise */
	uint32_t longest;	     /* trips in any run, whole or not */
	uint64_t lost;		     /* runs that were left in a way that is not known */
	uint32_t *traces; /* growable array of the samples whose traces go round it and never out */
};

/* A loop that the trace is in. */
struct open_run {
	uint32_t loop, trips, repeats;
	int call_depth;
	bool was_entered; /* within the trace */
};

/* What a walk needs of a branch, gathered in one place since it is needed for every record. */
struct hop {
	uint32_t from, to; /* blocks, or none */
	uint8_t type;
};

struct walk {
	struct hop *hops; /* for each branch */
	const struct blocks *blocks;
	struct loops *loops;
	struct loop_tally *tallies;
	double *paces;	       /* for each block, with BASIS_CYCLES */
	struct open_run *runs; /* growable array, innermost last */
	uint32_t sample;
	int call_depth, least_depth;
	bool knows_way_in; /* the trace shows how the next block is reached within its call */
};

enum run_end {
	RUN_EXITED,
	RUN_CUT,  /* by the end of the trace, whatever the loop was about to do */
	RUN_LOST, /* at something that may have been an exit */
};

static uint32_t sampled_block(const struct blocks *blocks, const struct sample *sample)
{
	return blocks
		->of_location[blocks->flow->selection->profile->stacks[sample->stack].location];
}

/* Whether the trace runs forward from a sample in the loop, or in something that it called. */
static bool starts_within(const struct walk *walk, uint32_t loop)
{
	const struct blocks *blocks = walk->blocks;
	const struct loop_nest *nest = walk->loops->nest;
	const struct sample *sample = &blocks->flow->selection->profile->samples[walk->sample];
	uint32_t block = sampled_block(blocks, sample);

	return sample->trace_end != TRACE_NONE && block != NO_ID &&
	       (loop_holds(nest, loop, block) ||
		blocks->items[block].function != blocks->items[nest->loops[loop].header].function);
}

static void close_run(struct walk *walk, enum run_end end)
{
	struct open_run run = arrpop(walk->runs);
	struct loop_tally *tally = &walk->tallies[run.loop];

	walk->loops->stats[run.loop].repeats += run.repeats;

	/* A pass in from the side and out again, which misses the header, is no run. */
	if (run.was_entered && !run.trips)
		return;
	walk->loops->stats[run.loop].exits += end == RUN_EXITED;
	tally->lost += end == RUN_LOST;
	tally->longest = MAX(tally->longest, run.trips);
	if (!run.was_entered && end != RUN_EXITED && run.trips > 1 &&
	    (!arrlenu(tally->traces) || arrlast(tally->traces) != walk->sample))
		arrput(tally->traces, walk->sample);
	if (run.was_entered)
		run_lengths_add(&tally->lengths, run.trips, end == RUN_EXITED);
	else if (starts_within(walk, run.loop))
		run_lengths_add(&tally->rests, run.repeats + 1, end == RUN_EXITED);
}

static struct open_run *run_in_this_call(const struct walk *walk)
{
	if (!arrlenu(walk->runs) || arrlast(walk->runs).call_depth != walk->call_depth)
		return NULL;
	return &arrlast(walk->runs);
}

/* Forgets where the trace was. Only loops of the current call could have been left unseen. */
static void break_trace(struct walk *walk, enum run_end end)
{
	while (arrlenu(walk->runs))
		close_run(walk, run_in_this_call(walk) ? end : RUN_CUT);
	walk->call_depth = walk->least_depth = 0;
	walk->knows_way_in = false;
}

static void leave_loops(struct walk *walk, uint32_t block)
{
	const struct open_run *run;

	while ((run = run_in_this_call(walk)) &&
	       (block == NO_ID || !loop_holds(walk->loops->nest, run->loop, block)))
		close_run(walk, RUN_EXITED);
}

/* Opens a run of each loop that is not yet open, down to `innermost`. */
static void enter_loops(struct walk *walk, uint32_t innermost, const struct open_run *around)
{
	const struct loop *loops = walk->loops->nest->loops;
	uint32_t opening =
		loops[innermost].depth + 1 - (around ? loops[around->loop].depth + 1 : 0);
	struct open_run *runs = arraddnptr(walk->runs, opening);

	for (uint32_t loop = innermost; opening--; loop = loops[loop].parent)
		runs[opening] =
			(struct open_run){ loop, 0, 0, walk->call_depth, walk->knows_way_in };
}

static inline void visit_block(struct walk *walk, uint32_t block)
{
	const struct loop_nest *nest = walk->loops->nest;
	uint32_t innermost = nest->of_block[block];
	const struct open_run *run = run_in_this_call(walk);

	if (run && run->loop != innermost) {
		leave_loops(walk, block);
		run = run_in_this_call(walk);
	}
	if (innermost != NO_ID) {
		bool was_inside = run && run->loop == innermost;

		if (!was_inside)
			enter_loops(walk, innermost, run);
		if (nest->loops[innermost].header == block) {
			struct open_run *own = &arrlast(walk->runs);

			own->repeats += was_inside && (own->trips || !own->was_entered);
			own->trips++;
		}
	}
	walk->knows_way_in = true;
}

static void return_from_call(struct walk *walk)
{
	leave_loops(walk, NO_ID);
	if (--walk->call_depth >= walk->least_depth)
		return;
	walk->least_depth = walk->call_depth;
	walk->knows_way_in = false;
}

static void take_branch(struct walk *walk, const struct hop *hop)
{
	switch (hop->type) {
	case PERF_BR_COND:
	case PERF_BR_UNCOND:
	case PERF_BR_IND:
		if (hop->to == NO_ID)
			leave_loops(walk, NO_ID);
		break;
	case PERF_BR_CALL:
	case PERF_BR_IND_CALL:
	case PERF_BR_COND_CALL:
		walk->call_depth++;
		break;
	case PERF_BR_RET:
	case PERF_BR_COND_RET:
		return_from_call(walk);
		break;
	case PERF_BR_UNKNOWN:
		break_trace(walk, RUN_LOST);
		break;
	default:
		break_trace(walk, RUN_CUT);
	}
}

struct block_span {
	uint32_t first, end;
};

static uint32_t last_block_of_tail(const struct blocks *blocks, const struct sample *sample)
{
	const struct profile *profile = blocks->flow->selection->profile;
	uint32_t branch =
		profile->branch_records[sample->first_record + sample->record_count - 1].branch;
	const struct location *start = &profile->locations[profile->branches[branch].to];

	return sample->trace_tail
		       ? blocks_find(blocks, start->object, start->addr + sample->trace_tail - 1)
		       : NO_ID;
}

/* The blocks that ran after one of a sample's records; none if that is not known. */
static inline struct block_span blocks_after(const struct walk *walk, const struct sample *sample,
					     const struct branch_record *records, uint32_t index)
{
	uint32_t first = walk->hops[records[index].branch].to, last = NO_ID;

	if (index + 1 == sample->record_count)
		last = last_block_of_tail(walk->blocks, sample);
	else if (walk->blocks->flow->is_straight[sample->first_record + index + 1])
		last = walk->hops[records[index + 1].branch].from;
	if (first == NO_ID || last == NO_ID)
		return (struct block_span){ 0, 0 };
	return (struct block_span){ first, last + 1 };
}

/* The first record's cycles lie before the window. */
static uint32_t window_cycles(const struct profile *profile, const struct sample *sample)
{
	uint32_t cycles = 0;

	for (uint32_t i = 1; i < sample->record_count; i++)
		cycles += profile->branch_records[sample->first_record + i].cycles;
	return cycles;
}

/*
 * For each block, the windows per cycle of the samples that fell in it. A window's own cycles would
 * overweigh the first trips of a slow loop, where it still shows the fast code before. The mean is
 * geometric, so that the few windows that reach back into slow code do not rule it.
 */
static double *measure_paces(const struct blocks *blocks)
{
	const struct selection *selection = blocks->flow->selection;
	double *paces = xcalloc(arrlenu(blocks->items), sizeof(*paces));
	AUTO_FREE uint32_t *windows = xcalloc(arrlenu(blocks->items), sizeof(*windows));

	array_for_each(id, selection->samples) {
		const struct sample *sample = &selection->profile->samples[*id];
		uint32_t block = sampled_block(blocks, sample);
		uint32_t cycles = window_cycles(selection->profile, sample);

		if (block == NO_ID || !cycles)
			continue;
		windows[block]++;
		paces[block] -= log(cycles);
	}
	for (size_t block = 0; block < arrlenu(blocks->items); block++)
		paces[block] = windows[block] ? exp(paces[block] / windows[block]) : 0;
	return paces;
}

/* In proportion to how many such windows fit in the sample's period. */
static double window_weight(const struct walk *walk, const struct sample *sample)
{
	if (!walk->paces)
		return (double)sample->period;

	uint32_t block = sampled_block(walk->blocks, sample);
	return block == NO_ID ? 0 : (double)sample->period * walk->paces[block];
}

static void walk_trace(struct walk *walk, uint32_t id)
{
	const struct profile *profile = walk->blocks->flow->selection->profile;
	const struct sample *sample = &profile->samples[id];
	const struct branch_record *records = &profile->branch_records[sample->first_record];
	double weight = window_weight(walk, sample);

	walk->sample = id;
	for (uint32_t i = 0; i < sample->record_count; i++) {
		const struct hop *hop = &walk->hops[records[i].branch];
		struct block_span span = blocks_after(walk, sample, records, i);

		if (walk->knows_way_in)
			take_branch(walk, hop);
		for (uint32_t block = span.first; block < span.end; block++) {
			visit_block(walk, block);
			walk->loops->executions[block] += weight;
		}
		if (span.first < span.end)
			continue;
		/* An exit within the last range was seen, so one more trip after it must be too. */
		if (hop->to != NO_ID)
			visit_block(walk, hop->to);
		if (i + 1 < sample->record_count)
			break_trace(walk, RUN_CUT);
	}
	break_trace(walk, sample->trace_end == TRACE_UNKNOWN_BRANCH ? RUN_LOST : RUN_CUT);
}

static struct hop *list_hops(const struct blocks *blocks)
{
	const struct branch *branches = blocks->flow->selection->profile->branches;
	struct hop *hops = xcalloc(arrlenu(branches), sizeof(*hops));

	array_for_each(id, blocks->flow->by_site) {
		const struct branch_counts *counts = &blocks->flow->branches[*id];

		hops[*id] = (struct hop){ blocks->of_location[branches[*id].from],
					  blocks->of_location[branches[*id].to],
					  counts->type
						  ?: counts->repeats ? PERF_BR_COND
								     : PERF_BR_UNKNOWN };
	}
	return hops;
}

static void estimate_trips(struct loop_stats *stats, const struct loop_tally *tally, bool has_code)
{
	/* Without code, an untyped branch out of the loop may be an exit or a call. */
	if (!stats->repeats || (!has_code && tally->lost * 10 > stats->exits && stats->exits)) {
		stats->trips = NAN;
	} else if (!stats->exits) {
		stats->trips = 1 + (double)stats->repeats / (RULE_OF_THREE + tally->lost);
		stats->is_lower_bound = true;
	} else {
		stats->trips = run_lengths_mean(tally->lengths, tally->longest, stats->exits);
		if (isnan(stats->trips))
			stats->trips = run_lengths_long_mean(tally->lengths, tally->rests);
		if (isnan(stats->trips))
			stats->trips = 1 + (double)stats->repeats / stats->exits;
	}
}

static void keep_to_one_loop(const struct walk *walk)
{
	const struct blocks *blocks = walk->blocks;
	const struct profile *profile = blocks->flow->selection->profile;
	const struct sample *samples = profile->samples;
	AUTO_FREE uint64_t *seen_along = xcalloc(arrlenu(blocks->items), sizeof(*seen_along));
	const uint32_t *traces = NULL;

	for (size_t loop = 0; loop < arrlenu(walk->loops->nest->loops); loop++)
		if (arrlenu(walk->tallies[loop].traces) > arrlenu(traces))
			traces = walk->tallies[loop].traces;
	array_for_each(id, traces)
		for (uint32_t i = 0; i < samples[*id].record_count; i++) {
			struct block_span span = blocks_after(
				walk, &samples[*id],
				&profile->branch_records[samples[*id].first_record], i);

			for (uint32_t block = span.first; block < span.end; block++)
				seen_along[block]++;
		}
	for (size_t id = 0; id < arrlenu(blocks->items); id++)
		walk->loops->executions[id] =
			seen_along[id] && seen_along[id] * 100 >=
						  blocks->items[id].seen * COMPARABLE_PERCENT
				? (double)blocks->items[id].seen
				: NAN;
}

/* Makes the weighted counts add up to the plain ones. */
static void scale_executions(double *executions, const struct blocks *blocks)
{
	double weighted = 0, plain = 0;

	for (size_t id = 0; id < arrlenu(blocks->items); id++) {
		weighted += executions[id];
		plain += (double)blocks->items[id].seen;
	}
	for (size_t id = 0; id < arrlenu(blocks->items); id++)
		executions[id] =
			executions[id] > 0 ? MAX(1, executions[id] * plain / weighted) : NAN;
}

/* Raw events mean different things on each CPU, so only the name tells what one counts. */
static enum count_basis choose_basis(const struct flow *flow)
{
	const char *event =
		profile_string(flow->selection->profile, selection_event(flow->selection)->name);
	uint64_t count = 0, timed = 0;

	if (flow->source != BRANCH_SOURCE_HARDWARE || strcasestr(event, "mis") ||
	    strcasestr(event, "stall"))
		return BASIS_ONE_LOOP;
	if (strcasestr(event, "branch") || strcasestr(event, "br_inst") ||
	    strcasestr(event, "ex_ret_brn") || text_starts_with(event, "rc4"))
		return BASIS_BRANCHES;
	array_for_each(range, flow->ranges) {
		count += range->count;
		timed += range->timed;
	}
	return strcasestr(event, "cycles") && 2 * timed > count ? BASIS_CYCLES : BASIS_ONE_LOOP;
}

static void add_periods(struct loops *loops, const struct blocks *blocks)
{
	for (size_t id = 0; id < arrlenu(blocks->items); id++)
		if (loops->nest->of_block[id] != NO_ID)
			loops->stats[loops->nest->of_block[id]].period +=
				blocks->items[id].weight.period;
}

struct loops *loops_new(const struct blocks *blocks)
{
	struct loops *loops = NEW(struct loops);

	loops->nest = loop_nest_new(blocks);

	size_t count = arrlenu(loops->nest->loops);
	AUTO_FREE struct loop_tally *tallies = xcalloc(count, sizeof(*tallies));
	AUTO_FREE struct hop *hops = list_hops(blocks);
	struct walk walk = { .hops = hops, .blocks = blocks, .loops = loops, .tallies = tallies };

	loops->stats = xcalloc(count, sizeof(*loops->stats));
	loops->executions = xcalloc(arrlenu(blocks->items), sizeof(*loops->executions));
	loops->basis = choose_basis(blocks->flow);
	if (loops->basis == BASIS_CYCLES)
		walk.paces = measure_paces(blocks);
	array_for_each(id, blocks->flow->selection->samples)
		if (blocks->flow->selection->profile->samples[*id].record_count)
			walk_trace(&walk, *id);
	if (loops->basis == BASIS_ONE_LOOP)
		keep_to_one_loop(&walk);
	else
		scale_executions(loops->executions, blocks);
	add_periods(loops, blocks);
	for (size_t loop = 0; loop < count; loop++) {
		estimate_trips(&loops->stats[loop], &tallies[loop],
			       blocks->items[loops->nest->loops[loop].header].code);
		free(tallies[loop].lengths);
		free(tallies[loop].rests);
		arrfree(tallies[loop].traces);
	}
	arrfree(walk.runs);
	free(walk.paces);
	return loops;
}

void loops_free(struct loops *loops)
{
	if (!loops)
		return;
	loop_nest_free(loops->nest);
	free(loops->stats);
	free(loops->executions);
	free(loops);
}

double loops_taken_percent(const struct loops *loops, const struct blocks *blocks, uint32_t object,
			   uint64_t addr, struct odds odds)
{
	const struct loop_nest *nest = loops->nest;
	uint32_t id = blocks_find(blocks, object, addr);
	uint32_t loop = id == NO_ID ? NO_ID : nest->of_block[id];

	if (loop != NO_ID && loops->stats[loop].exits && !isnan(loops->stats[loop].trips)) {
		const struct block *block = &blocks->items[id];
		uint32_t next = blocks_find(blocks, object, block->limit);

		/* Every trip gets here, and then either starts the next or leaves. */
		if (block->target == blocks->items[nest->loops[loop].header].start &&
		    fabs(nest->frequency[id] - 1) < 1e-9 && next != NO_ID &&
		    !loop_holds(nest, loop, next))
			return 100 * (1 - 1 / loops->stats[loop].trips);
	}
	return odds.reached ? 100.0 * (double)odds.taken / (double)odds.reached : NAN;
}
