#include "analysis/code/blocks.h"

/* What is needed only while the blocks are made. */
struct block_finder {
	const struct profile *profile;
	struct blocks *blocks;
	struct weight *weights; /* for each location, of the samples that fell on it */
	bool *is_target;	/* for each location: a record leads there */
	bool *is_touched;	/* for each location: it was sampled, or a record names it */
	uint32_t *listed_in;	/* for each frame, one more than the last block that listed it */
};

static void mark_locations(struct block_finder *builder)
{
	const struct profile *profile = builder->profile;
	const struct flow *flow = builder->blocks->flow;

	array_for_each(id, flow->selection->samples) {
		const struct sample *sample = &profile->samples[*id];
		uint32_t location = profile->stacks[sample->stack].location;

		weight_add(&builder->weights[location], sample);
		builder->is_touched[location] = true;
	}
	array_for_each(id, flow->by_site) {
		const struct branch *branch = &profile->branches[*id];

		builder->is_touched[branch->from] = builder->is_touched[branch->to] = true;
		builder->is_target[branch->to] = true;
	}
}

/* Lists a frame for the newest block, and widens the block's span of lines to hold it. */
static void add_frame(struct block_finder *builder, uint32_t frame)
{
	struct blocks *blocks = builder->blocks;
	struct block *block = &arrlast(blocks->items);
	const struct frame *outer = &builder->profile->frames[frame];

	if (builder->listed_in[frame] == arrlenu(blocks->items))
		return;
	builder->listed_in[frame] = arrlenu(blocks->items);
	arrput(blocks->frames, frame);
	if (!block->frame_count++) {
		block->first_frame = arrlenu(blocks->frames) - 1;
		block->hot_frame = frame;
	}
	while (outer->caller != NO_ID)
		outer = &builder->profile->frames[outer->caller];
	if (!outer->line || (block->first_line && outer->file != block->file))
		return;
	block->file = outer->file;
	block->first_line = MIN(block->first_line ?: outer->line, outer->line);
	block->last_line = MAX(block->last_line, outer->line);
}

static void mark_leader(const struct instruction *list, bool *is_leader, uint64_t addr)
{
	uint32_t found = instruction_find(list, addr);

	if (found != NO_ID)
		is_leader[found] = true;
}

/* `locations` are the touched ones that lie in the code. */
static void split_code(struct block_finder *builder, const struct code *code,
		       const uint32_t *locations, size_t count)
{
	const struct profile *profile = builder->profile;
	AUTO_ARRAY struct instruction *list = instruction_list(profile, code);
	AUTO_FREE bool *is_leader = xcalloc(arrlenu(list) + 1, sizeof(bool));

	is_leader[0] = true;
	for (size_t i = 0; i < count; i++)
		if (builder->is_target[locations[i]])
			mark_leader(list, is_leader, profile->locations[locations[i]].addr);
	array_for_each(instruction, list) {
		is_leader[instruction - list + 1] |=
			instruction->branch_type || !instruction->goes_on;
		if (instruction->target)
			mark_leader(list, is_leader, instruction->target);
	}
	array_for_each(instruction, list) {
		if (is_leader[instruction - list])
			arrput(builder->blocks->items,
			       ((struct block){ .start = instruction->addr,
						.code = code,
						.object = profile->functions[code->function].object,
						.function = code->function }));

		struct block *block = &arrlast(builder->blocks->items);
		block->last = instruction->addr;
		block->limit = instruction->addr + instruction->length;
		block->falls_through = instruction->goes_on;
		if (branch_type_is_jump(instruction->branch_type))
			block->target = instruction->target;
		add_frame(builder, profile_code_frame(profile, code, instruction->addr));
	}
}

static void add_bare_block(struct block_finder *builder, uint32_t near, uint64_t start,
			   uint64_t limit)
{
	const struct profile *profile = builder->profile;
	const struct flow *flow = builder->blocks->flow;
	struct block block = {
		.start = start,
		.limit = limit,
		.last = MAX(start, limit - flow->min_length),
		.object = profile->locations[near].object,
		.function = profile_outer_frame(profile, near)->function,
		.hot_frame = profile->locations[near].frame,
	};

	block.falls_through = flow_falls_through(flow_odds(flow, block.object, block.last));
	arrput(builder->blocks->items, block);
}

static int compare_locations(const void *left, const void *right, void *context)
{
	const struct location *locations = context;

	return location_compare(&locations[*(const uint32_t *)left],
				&locations[*(const uint32_t *)right]);
}

static uint32_t *sorted_touched_locations(const struct block_finder *builder)
{
	uint32_t *touched = NULL;

	for (uint32_t id = 0; id < arrlenu(builder->profile->locations); id++)
		if (builder->is_touched[id])
			arrput(touched, id);
	array_sort_with(touched, compare_locations, builder->profile->locations);
	return touched;
}

static bool is_past_blocks(const struct blocks *blocks, uint32_t object, uint64_t addr)
{
	const struct block *last = arrlenu(blocks->items) ? &arrlast(blocks->items) : NULL;

	return !last || last->object != object || last->limit <= addr;
}

/* Adds the stretches between steps that start at or below a location; returns the next step. */
static size_t add_stretches(struct block_finder *builder, size_t next, const struct location *up_to)
{
	const struct flow_step *steps = builder->blocks->flow->steps;

	for (; next + 1 < arrlenu(steps); next++) {
		const struct flow_step *step = &steps[next];

		if ((COMPARE(step->object, up_to->object) ?: COMPARE(step->addr, up_to->addr)) > 0)
			break;
		if (step->passes && step[1].object == step->object &&
		    is_past_blocks(builder->blocks, step->object, step->addr) &&
		    !instruction_code_at(builder->profile, step->object, step->addr) &&
		    !instruction_code_at(builder->profile, step->object, step[1].addr - 1))
			add_bare_block(builder, step->location, step->addr, step[1].addr);
	}
	return next;
}

/* Goes through the touched locations in order, so that blocks are made in order too. */
static void find_blocks(struct block_finder *builder)
{
	const struct profile *profile = builder->profile;
	AUTO_ARRAY uint32_t *touched = sorted_touched_locations(builder);
	size_t next_step = 0, run;

	for (size_t i = 0; i < arrlenu(touched); i += run) {
		const struct location *at = &profile->locations[touched[i]];
		const struct code *code = instruction_code_at(profile, at->object, at->addr);

		next_step = add_stretches(builder, next_step, at);
		run = 1;
		if (!code || !is_past_blocks(builder->blocks, at->object, code->addr)) {
			if (is_past_blocks(builder->blocks, at->object, at->addr) &&
			    builder->weights[touched[i]].samples)
				add_bare_block(builder, touched[i], at->addr, at->addr + 1);
			if (!is_past_blocks(builder->blocks, at->object, at->addr))
				add_frame(builder, at->frame);
			continue;
		}
		for (; i + run < arrlenu(touched); run++) {
			const struct location *next = &profile->locations[touched[i + run]];

			if (next->object != at->object || next->addr - code->addr >= code->size)
				break;
		}
		split_code(builder, code, &touched[i], run);
	}
}

static void place_samples(const struct block_finder *builder)
{
	struct blocks *blocks = builder->blocks;
	AUTO_FREE uint64_t *hottest = xcalloc(arrlenu(blocks->items), sizeof(*hottest));

	array_for_each(location, builder->profile->locations) {
		size_t id = location - builder->profile->locations;
		const struct weight *weight = &builder->weights[id];
		uint32_t found = builder->is_touched[id]
					 ? blocks_find(blocks, location->object, location->addr)
					 : NO_ID;

		blocks->of_location[id] = found;
		if (found == NO_ID)
			continue;
		blocks->items[found].weight.samples += weight->samples;
		blocks->items[found].weight.period += weight->period;
		if (weight->period > hottest[found]) {
			hottest[found] = weight->period;
			blocks->items[found].hot_frame = location->frame;
		}
	}
}

static void share_cycles(struct blocks *blocks, const struct range *range)
{
	uint32_t first = blocks->of_location[range->location];
	uint32_t last = blocks_find(blocks, range->object, range->end);

	if (first == NO_ID || last == NO_ID)
		return;

	double size = blocks->items[last].limit - blocks->items[first].start;
	for (struct block *block = &blocks->items[first]; block <= &blocks->items[last]; block++) {
		block->timed += range->timed;
		block->cycles += range->cycles * ((block->limit - block->start) / size);
	}
}

struct blocks *blocks_new(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	size_t location_count = arrlenu(profile->locations);
	struct blocks *blocks = NEW(struct blocks);
	AUTO_FREE struct weight *weights = xcalloc(location_count, sizeof(*weights));
	AUTO_FREE bool *is_target = xcalloc(location_count, sizeof(bool));
	AUTO_FREE bool *is_touched = xcalloc(location_count, sizeof(bool));
	AUTO_FREE uint32_t *listed_in = xcalloc(arrlenu(profile->frames), sizeof(*listed_in));
	struct block_finder builder = {
		profile, blocks, weights, is_target, is_touched, listed_in
	};

	blocks->flow = flow_new(selection);
	blocks->of_location = xcalloc(location_count, sizeof(*blocks->of_location));
	if (!profile_has_folded(profile))
		mark_locations(&builder);
	find_blocks(&builder);
	place_samples(&builder);
	array_for_each(block, blocks->items)
		block->seen = flow_passes(blocks->flow, block->object, block->start);
	array_for_each(range, blocks->flow->ranges)
		if (range->timed)
			share_cycles(blocks, range);
	return blocks;
}

void blocks_free(struct blocks *blocks)
{
	if (!blocks)
		return;
	flow_free(blocks->flow);
	arrfree(blocks->items);
	arrfree(blocks->frames);
	free(blocks->of_location);
	free(blocks);
}

static int compare_with_block(const void *key, const void *item)
{
	const struct location *at = key;
	const struct block *block = item;

	if (at->object != block->object)
		return COMPARE(at->object, block->object);
	return at->addr < block->start ? -1
				       : at->addr - block->start >= block->limit - block->start;
}

uint32_t blocks_find(const struct blocks *blocks, uint32_t object, uint64_t addr)
{
	const struct location key = { .addr = addr, .object = object };

	if (!blocks->items)
		return NO_ID;

	const struct block *found = bsearch(&key, blocks->items, arrlenu(blocks->items),
					    sizeof(*found), compare_with_block);
	return found ? found - blocks->items : NO_ID;
}

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct block *items = context;
	const struct block *a = &items[*(const uint32_t *)left];
	const struct block *b = &items[*(const uint32_t *)right];

	return COMPARE(b->weight.period, a->weight.period) ?: COMPARE(b->cycles, a->cycles) ?:
	       COMPARE(b->seen, a->seen) ?: COMPARE(a, b);
}

uint32_t *blocks_by_heat(const struct blocks *blocks)
{
	uint32_t *order = NULL;

	array_for_each(block, blocks->items)
		if (block->weight.samples || block->seen)
			arrput(order, block - blocks->items);
	array_sort_with(order, compare_heat, blocks->items);
	return order;
}
