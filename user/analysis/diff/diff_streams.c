#include "analysis/diff/diff_streams.h"

#include <string.h>

#include "analysis/tree_runs.h"

enum {
	MAX_STEPS = 256, /* of a trace that are looked at */
	OPEN_STEPS = 6,	 /* kept of one that closes no loop */
};

struct gatherer {
	const struct diff_blocks *blocks;
	struct diff_streams *streams;
	struct idmap stream_of_key;
};

static struct stream *stream_for(struct gatherer *gatherer, uint32_t key, bool is_loop)
{
	uint32_t *index = idmap_slot(&gatherer->stream_of_key, idmap_pair(key, is_loop));

	if (!gatherer->streams->items || *index == NO_ID) {
		*index = arrlenu(gatherer->streams->items);
		arrput(gatherer->streams->items, ((struct stream){ .edits = { NO_ID, NO_ID },
								   .edited_calls = { NO_ID, NO_ID },
								   .key = key,
								   .is_loop = is_loop }));
	}
	return &gatherer->streams->items[*index];
}

/* Keeps the first block that differs, unless a later one can name its edited lines. */
static void note_edit(const struct gatherer *gatherer, struct stream *stream, enum side side,
		      uint32_t pair)
{
	const struct block_pair *pairs = gatherer->blocks->pairs;
	uint32_t *kept = &stream->edits[side];

	if (pair != NO_ID && pairs[pair].status != BLOCK_UNCHANGED &&
	    (*kept == NO_ID || (!pairs[*kept].edits[side] && pairs[pair].edits[side])))
		*kept = pair;
}

/* The block pairs that a sample's records pass through, up to the first gap. To be freed. */
static uint32_t *trace_steps(const struct diff_blocks *paired, enum side side,
			     const struct sample *sample)
{
	const struct blocks *blocks = paired->sides[side];
	const struct profile *profile = paired->diff->sides[side].profile;
	uint32_t *steps = NULL;

	for (uint32_t i = sample->first_record + 1; i < sample->first_record + sample->record_count;
	     i++) {
		uint32_t first =
			blocks->of_location[profile->branches[profile->branch_records[i - 1].branch]
						    .to];
		uint32_t last =
			blocks->of_location[profile->branches[profile->branch_records[i].branch]
						    .from];

		if (!blocks->flow->is_straight[i] || first == NO_ID || last == NO_ID) {
			if (steps)
				break;
			continue;
		}
		for (uint32_t block = first; block <= last; block++) {
			if (paired->pair_of_block[side][block] == NO_ID ||
			    arrlenu(steps) == MAX_STEPS)
				return steps;
			arrput(steps, paired->pair_of_block[side][block]);
		}
	}
	return steps;
}

static bool has_period(const uint32_t *steps, size_t count, size_t period)
{
	return memcmp(steps, steps + period, (count - period) * sizeof(*steps)) == 0;
}

/* Cuts a trace down to one trip of its loop: the unit that it repeats, or its first cycle. */
static bool cut_to_loop(uint32_t *steps)
{
	size_t count = arrlenu(steps);

	for (size_t period = 1; 2 * period <= count; period++) {
		if (has_period(steps, count, period)) {
			arrdeln(steps, period, count - period);
			return true;
		}
	}
	for (size_t end = 1; end < count; end++) {
		for (size_t start = 0; start < end; start++) {
			if (steps[start] != steps[end])
				continue;
			arrdeln(steps, end, count - end);
			arrdeln(steps, 0, start);
			return true;
		}
	}
	return false;
}

void cycle_normalize(uint32_t *steps, size_t count)
{
	AUTO_FREE uint32_t *twice = xcalloc(2 * count, sizeof(*steps));
	size_t size = count * sizeof(*steps), least = 0;

	memcpy(twice, steps, size);
	memcpy(twice + count, steps, size);
	for (size_t start = 1; start < count; start++)
		if (memcmp(twice + start, twice + least, size) < 0)
			least = start;
	memcpy(steps, twice + least, size);
}

/* Without added or removed blocks and the parts of split ones, an edited stream keeps its key. */
static uint32_t *lasting_steps(const struct diff_blocks *blocks, const uint32_t *steps,
			       bool is_loop)
{
	uint32_t *kept = NULL;

	for (int take_all = 0; take_all < 2 && !kept; take_all++) {
		array_for_each(step, steps) {
			enum block_status status = blocks->pairs[*step].status;

			if ((take_all || (status != BLOCK_NEW && status != BLOCK_GONE)) &&
			    (!kept || arrlast(kept) != *step))
				arrput(kept, *step);
		}
	}
	if (is_loop && arrlenu(kept) > 1 && kept[0] == arrlast(kept))
		(void)arrpop(kept);
	if (is_loop && kept)
		cycle_normalize(kept, arrlenu(kept));
	return kept;
}

static void add_trace(struct gatherer *gatherer, enum side side, const struct sample *sample)
{
	AUTO_ARRAY uint32_t *steps = trace_steps(gatherer->blocks, side, sample);

	if (!steps)
		return;

	bool is_loop = cut_to_loop(steps);
	if (!is_loop && arrlenu(steps) > OPEN_STEPS)
		arrsetlen(steps, OPEN_STEPS);

	AUTO_ARRAY uint32_t *key = lasting_steps(gatherer->blocks, steps, is_loop);
	struct stream *stream = stream_for(
		gatherer,
		intern_bytes(gatherer->streams->sequences, key, arrlenu(key) * sizeof(*key)),
		is_loop);
	weight_add(&stream->weights[side], sample);
	array_for_each(step, steps)
		note_edit(gatherer, stream, side, *step);
}

static void gather_traces(struct gatherer *gatherer, enum side side)
{
	const struct diff_side *from = &gatherer->blocks->diff->sides[side];
	double traced = 0;

	array_for_each(id, from->selection->samples) {
		const struct sample *sample = &from->profile->samples[*id];

		if (sample->record_count || sample->trace_end)
			traced += (double)sample->period;
		add_trace(gatherer, side, sample);
	}
	gatherer->streams->scales[side] =
		traced ? from->scale * (double)from->selection->total.period / traced : 0;
}

/* A function's cold part and its calls of itself add no step. */
static uint32_t add_call(struct gatherer *gatherer, uint32_t parent, uint32_t function)
{
	struct path_trie *calls = &gatherer->streams->calls;

	if (parent && path_trie_label(calls, parent) == function)
		return parent;
	return path_trie_child(calls, parent, function, false);
}

/* A stack, as far as it has been followed from its root. */
struct stream_path {
	uint32_t call;
	uint32_t edited; /* frames, or none */
};

static struct stream_path extend_path(struct gatherer *gatherer, enum side side,
				      struct stream_path path, uint32_t frame)
{
	const struct diff_side *from = &gatherer->blocks->diff->sides[side];
	uint32_t chain[MAX_INLINE_DEPTH];
	size_t depth = 0;

	for (; frame != NO_ID && depth < MAX_INLINE_DEPTH;
	     frame = from->profile->frames[frame].caller)
		chain[depth++] = frame;
	while (depth--) {
		path.call = add_call(
			gatherer, path.call,
			from->pair_of_function[from->profile->frames[chain[depth]].function]);
		if (gatherer->blocks->lines->fates[side][chain[depth]].is_edited)
			path.edited = chain[depth];
	}
	return path;
}

/* For each run of the side's stacks, the path that ends with it; to be freed. */
static struct stream_path *follow_runs(struct gatherer *gatherer, enum side side,
				       const struct node_run *runs)
{
	const struct profile *profile = gatherer->blocks->diff->sides[side].profile;
	struct stream_path *paths = xcalloc(arrlenu(runs), sizeof(*paths));

	array_for_each(run, runs) {
		struct stream_path path = run->parent == NO_ID ? (struct stream_path){ 0, NO_ID }
							       : paths[run->parent];

		for (uint32_t stack = run->first; stack <= run->last; stack++)
			path = extend_path(
				gatherer, side, path,
				profile->locations[profile->stacks[stack].location].frame);
		paths[run - runs] = path;
	}
	return paths;
}

static void gather_calls(struct gatherer *gatherer, enum side side)
{
	const struct diff_blocks *blocks = gatherer->blocks;
	const struct diff_side *from = &blocks->diff->sides[side];
	const struct profile *profile = from->profile;
	AUTO_TREE_RUNS struct tree_runs runs = { 0 };

	array_for_each(id, from->selection->samples)
		tree_runs_end_path(&runs, profile->samples[*id].stack);
	tree_runs_divide_stacks(&runs, profile);

	AUTO_FREE struct stream_path *paths = follow_runs(gatherer, side, runs.items);
	array_for_each(id, from->selection->samples) {
		const struct sample *sample = &profile->samples[*id];
		const struct stream_path *path = &paths[tree_runs_find(&runs, sample->stack)];
		struct stream *stream = stream_for(gatherer, path->call, false);
		uint32_t block =
			blocks->sides[side]->of_location[profile->stacks[sample->stack].location];

		weight_add(&stream->weights[side], sample);
		stream->edited_calls[side] = MIN(stream->edited_calls[side], path->edited);
		if (block != NO_ID)
			note_edit(gatherer, stream, side, blocks->pair_of_block[side][block]);
	}
	gatherer->streams->scales[side] = from->scale;
}

static bool covers_both_sides(const struct diff_streams *streams)
{
	bool is_covered[SIDE_COUNT] = { false };

	array_for_each(stream, streams->items)
		for_each_side(side)
			is_covered[side] |= stream->weights[side].samples > 0;
	return is_covered[OLD] && is_covered[NEW];
}

struct diff_streams *diff_streams_new(const struct diff_blocks *blocks)
{
	struct diff_streams *streams = NEW(struct diff_streams);
	struct gatherer gatherer = { .blocks = blocks, .streams = streams };

	streams->sequences = intern_new();
	for_each_side(side)
		gather_traces(&gatherer, side);
	streams->is_of_blocks = covers_both_sides(streams);
	if (!streams->is_of_blocks) {
		arrfree(streams->items);
		idmap_clear(&gatherer.stream_of_key);
		streams->calls = path_trie_of(arrlenu(blocks->diff->pairs));
		for_each_side(side)
			gather_calls(&gatherer, side);
		path_trie_seal(&streams->calls);
	}
	idmap_clear(&gatherer.stream_of_key);
	return streams;
}

void diff_streams_free(struct diff_streams *streams)
{
	if (!streams)
		return;
	arrfree(streams->items);
	path_trie_clear(&streams->calls);
	intern_free(streams->sequences);
	free(streams);
}

uint32_t *stream_steps(const struct diff_streams *streams, const struct stream *stream)
{
	uint32_t *steps = NULL;
	size_t count = 0;

	if (streams->is_of_blocks) {
		size_t size = intern_size(streams->sequences, stream->key);

		memcpy(arraddnptr(steps, size / sizeof(*steps)),
		       intern_get(streams->sequences, stream->key), size);
		return steps;
	}
	for (uint32_t call = stream->key; call; call = path_trie_parent(&streams->calls, call))
		count++;
	arrsetlen(steps, count);
	for (uint32_t call = stream->key; count; call = path_trie_parent(&streams->calls, call))
		steps[--count] = path_trie_label(&streams->calls, call);
	return steps;
}
