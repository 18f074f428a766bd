#include "analysis/diff/diff_blocks.h"

#include <math.h>

#include "analysis/diff/likeness.h"
#include "analysis/diff/shape.h"

/* The part of the smaller block that two must share. Any edit disturbs many instructions. */
static const double min_overlap[] = { [BASIS_LINES] = 0.5, [BASIS_INSTRUCTIONS] = 0.3 };

enum {
	MIN_TELLING_LENGTH = 4, /* shorter blocks have equal instructions by chance */
	MAX_FOLDED_SPAN = 20,	/* lines; a wider block was gathered from far apart */
};

/* What a block is recognised by. */
struct print {
	uint64_t *tokens; /* a set: of its lines, or else of its instructions */
	uint64_t shape;	  /* of its instructions within its symbol; 0 without code */
	uint32_t length;
	uint32_t ordinal; /* among its symbol's blocks */
	enum block_basis basis;
	bool is_edited;
};

struct matcher {
	struct diff_blocks *result;
	const struct diff *diff;
	struct print *prints[SIDE_COUNT]; /* for each block */
	uint32_t *hot[SIDE_COUNT];  /* growable arrays of the blocks that ran, hottest first */
	bool *has_code[SIDE_COUNT]; /* for each pair of functions */
};

static const struct block *block_at(const struct matcher *matcher, enum side side, uint32_t id)
{
	return &matcher->result->sides[side]->items[id];
}

static uint32_t symbol_pair(const struct matcher *matcher, enum side side, uint32_t id)
{
	return matcher->diff->sides[side].pair_of_function[block_at(matcher, side, id)->function];
}

static uint32_t twin_object(const struct matcher *matcher, enum side side, uint32_t id)
{
	return matcher->diff->sides[side].twin_of_object[block_at(matcher, side, id)->object];
}

/* Appends a block's frames, and those that they were inlined into. */
static void collect_frames(const struct matcher *matcher, enum side side, uint32_t id,
			   uint32_t **frames)
{
	const struct block *block = block_at(matcher, side, id);
	const struct frame *rows = matcher->diff->sides[side].profile->frames;

	for (uint32_t i = 0; i < block->frame_count; i++) {
		uint32_t frame = matcher->result->sides[side]->frames[block->first_frame + i];

		for (int depth = 0; frame != NO_ID && depth < MAX_INLINE_DEPTH; depth++) {
			arrput(*frames, frame);
			frame = rows[frame].caller;
		}
	}
}

static struct print print_of(const struct matcher *matcher, enum side side, uint32_t id)
{
	const struct block *block = block_at(matcher, side, id);
	const struct line_fate *fates = matcher->result->lines->fates[side];
	uint32_t symbol = symbol_pair(matcher, side, id);
	struct print print = { .basis = BASIS_LINES };
	AUTO_ARRAY uint32_t *frames = NULL;
	AUTO_ARRAY uint32_t *shapes = NULL;

	if (block->code) {
		shapes = shape_list(matcher->diff->sides[side].profile, block->code, block->start,
				    block->limit);
		print.shape = shape_hash(shapes) + 2ULL * symbol;
		print.length = arrlenu(shapes);
	}
	collect_frames(matcher, side, id, &frames);
	array_for_each(frame, frames) {
		if (fates[*frame].token)
			arrput(print.tokens, fates[*frame].token);
		print.is_edited |= fates[*frame].is_edited;
	}
	if (!print.tokens && matcher->diff->pairs[symbol].pairing != PAIRED_AS_REST) {
		print.basis = BASIS_INSTRUCTIONS;
		print.tokens = shape_grams(shapes, symbol);
	}
	tokens_settle(print.tokens);
	return print;
}

static void take_prints(struct matcher *matcher, enum side side)
{
	const struct block *items = matcher->result->sides[side]->items;
	struct print *prints = matcher->prints[side] = xcalloc(arrlenu(items), sizeof(*prints));

	matcher->has_code[side] = xcalloc(arrlenu(matcher->diff->pairs), sizeof(bool));
	for (uint32_t id = 0; id < arrlenu(items); id++) {
		if (twin_object(matcher, side, id) != NO_ID)
			continue;
		prints[id] = print_of(matcher, side, id);
		if (id && items[id - 1].function == items[id].function)
			prints[id].ordinal = prints[id - 1].ordinal + 1;
		matcher->has_code[side][symbol_pair(matcher, side, id)] |= items[id].code != NULL;
	}
}

static uint32_t add_pair(struct matcher *matcher, enum block_basis basis)
{
	arrput(matcher->result->pairs, (struct block_pair){ .basis = basis });
	return arrlenu(matcher->result->pairs) - 1;
}

static uint32_t *pair_slot(const struct matcher *matcher, enum side side, uint32_t id)
{
	return &matcher->result->pair_of_block[side][id];
}

static void enlist(struct matcher *matcher, enum side side, uint32_t id, uint32_t index)
{
	struct block_pair *pair = &matcher->result->pairs[index];
	struct weight weight = block_at(matcher, side, id)->weight;
	const struct block *lead = block_pair_lead(matcher->result, pair, side);

	*pair_slot(matcher, side, id) = index;
	weight_merge(&pair->weights[side], weight);
	arrput(pair->blocks[side], id);
	if (lead && weight.period > lead->weight.period) {
		arrlast(pair->blocks[side]) = pair->blocks[side][0];
		pair->blocks[side][0] = id;
	}
}

static void pair_by_address(struct matcher *matcher, enum side side)
{
	enum side other = other_side(side);

	array_for_each(id, matcher->hot[side]) {
		uint32_t twin = twin_object(matcher, side, *id);

		if (twin == NO_ID || *pair_slot(matcher, side, *id) != NO_ID)
			continue;

		uint32_t partner = blocks_find(matcher->result->sides[other], twin,
					       block_at(matcher, side, *id)->start);
		uint32_t pair = partner == NO_ID ? NO_ID : *pair_slot(matcher, other, partner);
		if (pair == NO_ID) {
			pair = add_pair(matcher, BASIS_ADDRESS);
			if (partner != NO_ID)
				enlist(matcher, other, partner, pair);
		}
		enlist(matcher, side, *id, pair);
	}
}

/* A growable array, to be freed. */
static uint64_t *search_keys(const struct print *print)
{
	uint64_t *keys = NULL;

	array_for_each(token, print->tokens)
		arrput(keys, *token);
	if (print->shape && keys)
		arrput(keys, print->shape);
	return keys;
}

static bool has_run(const struct block *block)
{
	return block->weight.samples || block->seen;
}

static struct likeness_index *index_blocks(const struct matcher *matcher, enum side side)
{
	struct likeness_index *index = likeness_index_new();
	AUTO_ARRAY uint32_t *order = NULL;

	array_for_each(id, matcher->hot[side])
		arrput(order, *id);
	for (uint32_t id = 0; id < arrlenu(matcher->result->sides[side]->items); id++)
		if (!has_run(block_at(matcher, side, id)))
			arrput(order, id);
	array_for_each(id, order) {
		AUTO_ARRAY uint64_t *keys = search_keys(&matcher->prints[side][*id]);

		likeness_index_add(index, *id, keys);
	}
	return index;
}

/* The part of one block's tokens that another has too. */
static double overlap(const struct print *print, const struct print *with)
{
	return (double)tokens_shared(print->tokens, with->tokens) / (double)arrlenu(print->tokens);
}

/* 0 if they are no match. Instructions, heat and order tell apart the blocks of one line. */
static double score_match(const struct matcher *matcher, const uint32_t ids[SIDE_COUNT])
{
	const struct print *old = &matcher->prints[OLD][ids[OLD]],
			   *new = &matcher->prints[NEW][ids[NEW]];
	bool is_same_code = old->shape && old->shape == new->shape;
	double costs[SIDE_COUNT];

	if (fmax(overlap(old, new), overlap(new, old)) < min_overlap[new->basis] &&
	    !(is_same_code && new->length >= MIN_TELLING_LENGTH))
		return 0;
	for_each_side(side)
		costs[side] =
			diff_cost(matcher->diff, side, block_at(matcher, side, ids[side])->weight);

	double heat = costs[OLD] && costs[NEW]
			      ? fmin(costs[OLD], costs[NEW]) / fmax(costs[OLD], costs[NEW])
			      : 0;
	bool is_same_symbol =
		symbol_pair(matcher, OLD, ids[OLD]) == symbol_pair(matcher, NEW, ids[NEW]);
	return tokens_likeness(old->tokens, new->tokens) + 0.5 * is_same_code +
	       0.25 * is_same_symbol + 0.2 * heat +
	       0.1 / (1 + fabs((double)old->ordinal - new->ordinal));
}

static void find_matches(const struct matcher *matcher, enum side side,
			 struct resemblance **matches)
{
	AUTO(likeness_index) *index = index_blocks(matcher, other_side(side));

	array_for_each(id, matcher->hot[side]) {
		AUTO_ARRAY uint64_t *keys = search_keys(&matcher->prints[side][*id]);
		AUTO_ARRAY uint32_t *candidates = likeness_index_find(index, keys);

		array_for_each(candidate, candidates) {
			struct resemblance match;

			match.items[side] = *id;
			match.items[other_side(side)] = *candidate;
			match.score = score_match(matcher, match.items);
			if (match.score)
				arrput(*matches, match);
		}
	}
}

/* A block left without a partner joins the pair that holds most of it: it is a copy or a part. */
static void join_if_contained(struct matcher *matcher, const uint32_t ids[SIDE_COUNT],
			      enum side side)
{
	enum side other = other_side(side);
	const struct print *print = &matcher->prints[side][ids[side]];
	const struct print *holder = &matcher->prints[other][ids[other]];
	uint32_t pair = *pair_slot(matcher, other, ids[other]);

	if (pair == NO_ID || *pair_slot(matcher, side, ids[side]) != NO_ID ||
	    !has_run(block_at(matcher, side, ids[side])))
		return;
	if (overlap(print, holder) >= 0.5)
		enlist(matcher, side, ids[side], pair);
}

static void pair_by_likeness(struct matcher *matcher)
{
	AUTO_ARRAY struct resemblance *matches = NULL;

	for_each_side(side)
		find_matches(matcher, side, &matches);
	resemblances_sort(matches);
	array_for_each(match, matches) {
		const uint32_t *ids = match->items;

		if (*pair_slot(matcher, OLD, ids[OLD]) != NO_ID ||
		    *pair_slot(matcher, NEW, ids[NEW]) != NO_ID)
			continue;

		uint32_t pair = add_pair(matcher, matcher->prints[NEW][ids[NEW]].basis);
		for_each_side(side)
			enlist(matcher, side, ids[side], pair);
	}
	array_for_each(match, matches)
		for_each_side(side)
			join_if_contained(matcher, match->items, side);
}

/* A set, to be freed; empty unless the block's lines are known, unedited, and of enough code. */
static uint64_t *unedited_grams(const struct matcher *matcher, enum side side, uint32_t id)
{
	const struct block *block = block_at(matcher, side, id);
	const struct print *print = &matcher->prints[side][id];

	if (print->basis != BASIS_LINES || print->is_edited || print->length < MIN_TELLING_LENGTH)
		return NULL;

	AUTO_ARRAY uint32_t *shapes = shape_list(matcher->diff->sides[side].profile, block->code,
						 block->start, block->limit);
	uint64_t *grams = shape_grams(shapes, symbol_pair(matcher, side, id));
	tokens_settle(grams);
	return grams;
}

static void join_likest(struct matcher *matcher, enum side side, uint32_t id,
			const struct likeness_index *index)
{
	enum side other = other_side(side);
	AUTO_ARRAY uint64_t *grams = unedited_grams(matcher, side, id);
	AUTO_ARRAY uint32_t *candidates = likeness_index_find(index, grams);

	if (!candidates)
		return;

	AUTO_ARRAY uint64_t *likest = unedited_grams(matcher, other, candidates[0]);
	if (tokens_likeness(grams, likest) < 0.5)
		return;
	if (*pair_slot(matcher, other, candidates[0]) == NO_ID)
		enlist(matcher, other, candidates[0], add_pair(matcher, BASIS_LINES));
	enlist(matcher, side, id, *pair_slot(matcher, other, candidates[0]));
}

/*
 * A compiler that merges equal blocks names the line of any one of them, and another in the next
 * build. So an unedited block whose lines led nowhere is looked for by its instructions.
 */
static void pair_merged_blocks(struct matcher *matcher, enum side side)
{
	enum side other = other_side(side);
	AUTO(likeness_index) *index = likeness_index_new();
	AUTO_FREE bool *has_strays = xcalloc(arrlenu(matcher->diff->pairs), sizeof(bool));

	array_for_each(id, matcher->hot[side])
		has_strays[symbol_pair(matcher, side, *id)] |=
			*pair_slot(matcher, side, *id) == NO_ID;
	array_for_each(id, matcher->hot[other]) {
		AUTO_ARRAY uint64_t *grams = has_strays[symbol_pair(matcher, other, *id)]
						     ? unedited_grams(matcher, other, *id)
						     : NULL;

		likeness_index_add(index, *id, grams);
	}
	array_for_each(id, matcher->hot[side])
		if (*pair_slot(matcher, side, *id) == NO_ID)
			join_likest(matcher, side, *id, index);
}

/* Whether the other side is known to lack a block, as opposed to not having saved it. */
static bool is_surely_absent(const struct matcher *matcher, enum side side, uint32_t id)
{
	uint32_t symbol = symbol_pair(matcher, side, id);
	const struct function_pair *function = &matcher->diff->pairs[symbol];

	return function->change.verdict == VERDICT_NEW ||
	       function->change.verdict == VERDICT_GONE || function->has_taken_callees ||
	       (matcher->has_code[other_side(side)][symbol] && block_at(matcher, side, id)->code);
}

static void list_lone_blocks(struct matcher *matcher, enum side side)
{
	array_for_each(id, matcher->hot[side]) {
		const struct print *print = &matcher->prints[side][*id];

		if (*pair_slot(matcher, side, *id) != NO_ID || !print->tokens)
			continue;

		bool is_absent = is_surely_absent(matcher, side, *id);
		if (!is_absent && print->basis != BASIS_LINES)
			continue;
		enlist(matcher, side, *id, add_pair(matcher, print->basis));
		if (is_absent)
			arrlast(matcher->result->pairs).status =
				side == OLD ? BLOCK_GONE : BLOCK_NEW;
	}
}

/* A line that the other side's blocks have too is no edit, wherever the line map put it. */
static void find_edits(const struct matcher *matcher, struct block_pair *pair)
{
	struct line_fate *const *fates = matcher->result->lines->fates;
	uint32_t *frames[SIDE_COUNT] = { NULL };
	AUTO_IDMAP struct idmap texts = { 0 };

	for_each_side(side) {
		array_for_each(id, pair->blocks[side])
			collect_frames(matcher, side, *id, &frames[side]);
		array_for_each(frame, frames[side])
			*idmap_slot(&texts, idmap_pair(side, fates[side][*frame].hash)) = 0;
	}
	for_each_side(side) {
		array_for_each(frame, frames[side]) {
			const struct line_fate *fate = &fates[side][*frame];

			if (fate->is_edited &&
			    idmap_get(&texts, idmap_pair(other_side(side), fate->hash)) == NO_ID)
				arrput(pair->edits[side],
				       line_of_frame(&matcher->diff->sides[side]
							      .profile->frames[*frame]));
		}
		arrfree(frames[side]);
	}
}

/* The compiler may fold a line into its neighbours, so that no instruction names it. */
static void find_folded_edits(const struct matcher *matcher, struct block_pair *pair,
			      enum side side)
{
	const struct block *block = block_pair_lead(matcher->result, pair, side);

	if (block->last_line - block->first_line > MAX_FOLDED_SPAN)
		return;
	for (uint32_t line = block->first_line; line < block->last_line; line++) {
		uint64_t key = idmap_pair(block->file, line);

		if (line > block->first_line &&
		    idmap_get(&matcher->result->lines->edited[side], key) != NO_ID)
			arrput(pair->edits[side], key);
	}
}

/* The same for two sides whose blocks have the same instructions; 0 if some have no code. */
static uint64_t sum_shapes(const struct matcher *matcher, const struct block_pair *pair,
			   enum side side)
{
	uint64_t sum = 0;

	array_for_each(id, pair->blocks[side]) {
		if (!matcher->prints[side][*id].shape)
			return 0;
		sum += matcher->prints[side][*id].shape - 2ULL * symbol_pair(matcher, side, *id);
	}
	return sum;
}

static void classify(const struct matcher *matcher, struct block_pair *pair)
{
	uint64_t old = sum_shapes(matcher, pair, OLD), new = sum_shapes(matcher, pair, NEW);

	pair->is_recompiled = old && new &&old != new;
	if (pair->basis == BASIS_LINES)
		find_edits(matcher, pair);
	if (pair->basis == BASIS_LINES && pair->is_recompiled && !pair->edits[OLD] &&
	    !pair->edits[NEW])
		for_each_side(side)
			find_folded_edits(matcher, pair, side);
	if (pair->status != BLOCK_UNCHANGED)
		return;
	if (pair->basis == BASIS_INSTRUCTIONS ? pair->is_recompiled
					      : pair->edits[OLD] || pair->edits[NEW])
		pair->status = !pair->blocks[OLD]   ? BLOCK_NEW
			       : !pair->blocks[NEW] ? BLOCK_GONE
						    : BLOCK_CHANGED;
}

static void matcher_clear(struct matcher *matcher)
{
	for_each_side(side) {
		for (size_t id = 0; id < arrlenu(matcher->result->sides[side]->items); id++)
			arrfree(matcher->prints[side][id].tokens);
		free(matcher->prints[side]);
		free(matcher->has_code[side]);
		arrfree(matcher->hot[side]);
	}
}

int diff_blocks_new(const struct diff *diff, const struct identity *user, struct diff_blocks **out,
		    struct error *err)
{
	AUTO(diff_blocks) *result = NEW(struct diff_blocks);
	struct matcher matcher = { .result = result, .diff = diff };

	result->diff = diff;
	if (diff_lines_new(diff, user, &result->lines, err) < 0)
		return -1;
	for_each_side(side) {
		result->sides[side] = blocks_new(diff->sides[side].selection);
		result->pair_of_block[side] = ids_new(arrlenu(result->sides[side]->items));
		matcher.hot[side] = blocks_by_heat(result->sides[side]);
		take_prints(&matcher, side);
	}
	for_each_side(side)
		pair_by_address(&matcher, side);
	pair_by_likeness(&matcher);
	for_each_side(side)
		pair_merged_blocks(&matcher, side);
	for_each_side(side)
		list_lone_blocks(&matcher, side);
	array_for_each(pair, result->pairs)
		classify(&matcher, pair);
	matcher_clear(&matcher);
	*out = TAKE(result);
	return 0;
}

void diff_blocks_free(struct diff_blocks *blocks)
{
	if (!blocks)
		return;
	for_each_side(side) {
		array_for_each(pair, blocks->pairs) {
			arrfree(pair->blocks[side]);
			arrfree(pair->edits[side]);
		}
		blocks_free(blocks->sides[side]);
		free(blocks->pair_of_block[side]);
	}
	arrfree(blocks->pairs);
	diff_lines_free(blocks->lines);
	free(blocks);
}
