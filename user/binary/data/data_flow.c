#include "binary/data/data_flow.h"

#include "base/array.h"
#include "binary/data/data_state.h"
#include "binary/unwind/unwind_table.h"

enum {
	MAX_VISITS = 64, /* to a block, before nothing is taken to be known there */
};

/* What debug information says that a register holds on arriving at a step. */
struct seed {
	uint32_t pointee, declared;
	int32_t offset;
};

/* Its steps run up to the next block's first. */
struct data_block {
	uint32_t first;
	uint32_t visits;
	bool is_waiting;
	bool is_settled;	  /* by the paths that are known to run */
	struct data_state *entry; /* NULL until a path reaches it */
};

struct data_flow_graph {
	struct data_machine machine;
	const struct data_code *code;
	struct binding *locals;
	struct seed (*seeds)[REG_SLOTS]; /* for each step */
	struct data_block *blocks;
	uint32_t *block_of;	     /* for each step */
	uint32_t *orphans;	     /* blocks that no direct path leads to */
	struct data_state *switched; /* at all indirect jumps; NULL until one is reached */
	bool has_frame;
	uint32_t first_waiting;
	struct touched *touched;
};

static struct value seed_value(struct seed seed)
{
	struct value value = UNKNOWN_VALUE;

	value.pointee = seed.pointee;
	value.declared = seed.declared;
	value.within.offset = seed.offset;
	return value;
}

static uint32_t first_step_from(const struct data_code *code, uint64_t addr)
{
	return bisect(i, arrlenu(code->steps), code->steps[i].addr < addr);
}

/* What a binding says of its register itself. */
static struct value stated_value(struct type_table *types, const struct binding *binding)
{
	struct value value = UNKNOWN_VALUE;

	if (binding->is_in_memory)
		value.pointee = binding->type;
	else
		value = value_of_type(types, binding->type);
	if (binding->offset)
		value.declared = VOID_TYPE;
	if (value.pointee)
		value.within.offset = -binding->offset;
	return value;
}

static void add_seeds(struct data_flow_graph *flow, const struct binding *binding)
{
	struct type_table *types = flow->machine.context->source.types;
	const struct data_code *code = flow->code;
	struct value stated = stated_value(types, binding);
	uint32_t first = first_step_from(code, binding->start);
	uint32_t end = first_step_from(code, binding->end);

	if (binding->start == binding->end && first < arrlenu(code->steps) &&
	    (!first || code->links[first].follows_on) && code->links[first].last_jumper == NO_ID)
		end++;
	for (uint32_t i = first; i < end; i++) {
		struct seed *seed = &flow->seeds[i][binding->reg];
		struct value both = value_refine(types, seed_value(*seed), stated);

		*seed = (struct seed){ both.pointee, both.declared, both.within.offset };
	}
}

static void take_bindings(struct data_flow_graph *flow, const struct binding *bindings)
{
	flow->seeds = xcalloc(arrlenu(flow->code->steps), sizeof(*flow->seeds));
	array_for_each(binding, bindings) {
		bool is_frame = binding->reg == BINDING_CFA || binding->reg == ROLE_SP;

		if (binding->is_in_memory)
			arrput(flow->locals, *binding);

		/* Beside another variable, as on the stack, it says nothing of what is around. */
		if (!is_frame && (!binding->is_in_memory || !binding->offset))
			add_seeds(flow, binding);
	}
	flow->machine.locals = flow->locals;
}

static void apply_seeds(const struct data_flow_graph *flow, uint32_t step, struct data_state *state)
{
	struct type_table *types = flow->machine.context->source.types;

	for (size_t reg = 0; reg < REG_SLOTS; reg++) {
		struct seed seed = flow->seeds[step][reg];

		if (seed.pointee || seed.declared)
			state->regs[reg] = value_refine(types, state->regs[reg], seed_value(seed));
	}
}

/* Unwind data is right where paths disagree, as they do after a call that never returns. */
static void apply_unwind_rule(const struct data_flow_graph *flow, uint32_t step,
			      struct data_state *state)
{
	uint64_t addr = flow->code->steps[step].addr;
	const struct unwind_table *table = object_unwind_table(flow->machine.context->object, addr);
	const struct unwind_rule *rule = table ? unwind_table_find(table, addr) : NULL;

	if (rule && rule->kind == UNWIND_CFA && !(rule->flags & UNWIND_DEREF))
		state->regs[rule->cfa_reg] = value_at(SPACE_FRAME, -(int64_t)rule->cfa_offset);
}

static void find_blocks(struct data_flow_graph *flow)
{
	const struct data_code *code = flow->code;
	size_t count = arrlenu(code->steps);

	flow->block_of = xcalloc(count, sizeof(*flow->block_of));
	for (uint32_t i = 0; i < count; i++) {
		const struct step_links *links = &code->links[i];
		bool is_target = links->last_jumper != NO_ID;

		if (i && !links->follows_on && !is_target && code->steps[i].action != DO_NOTHING)
			arrput(flow->orphans, arrlenu(flow->blocks));
		if (!links->follows_on || is_target)
			arrput(flow->blocks, ((struct data_block){ .first = i }));
		flow->block_of[i] = arrlenu(flow->blocks) - 1;
		flow->has_frame |=
			code->steps[i].written >> ROLE_SP & 1 && code->steps[i].flow == FLOW_NEXT;
	}
}

/* Returns whether `*known` changed. */
static bool merge(struct data_flow_graph *flow, struct data_state **known,
		  const struct data_state *state)
{
	if (*known)
		return data_state_meet(&flow->machine, *known, state);
	*known = memory_copy(state, data_state_size(state));
	return true;
}

static void reach(struct data_flow_graph *flow, uint32_t index, const struct data_state *state)
{
	struct data_block *block = &flow->blocks[index];

	if (block->is_settled || !merge(flow, &block->entry, state))
		return;
	if (++block->visits == MAX_VISITS)
		data_state_reset(block->entry);
	block->is_waiting = true;
	flow->first_waiting = MIN(flow->first_waiting, index);
}

/* A switch may go to any code that nothing else leads to. A jump with no frame left is a call. */
static void reach_orphans(struct data_flow_graph *flow, const struct data_state *state)
{
	const struct value *sp = &state->regs[ROLE_SP];

	if (flow->has_frame && value_is_exact(sp, SPACE_FRAME) &&
	    sp->number.offset == -flow->code->arch->entry_depth)
		return;
	if (!merge(flow, &flow->switched, state))
		return;
	array_for_each(orphan, flow->orphans)
		reach(flow, *orphan, flow->switched);
}

static void run_block(struct data_flow_graph *flow, uint32_t index)
{
	const struct data_code *code = flow->code;
	const struct data_state *entry = flow->blocks[index].entry;
	struct data_state state;
	uint32_t at = flow->blocks[index].first, count = arrlenu(code->steps);

	memcpy(&state, entry, data_state_size(entry));
	apply_unwind_rule(flow, at, &state);
	for (; at < count && flow->block_of[at] == index; at++) {
		apply_seeds(flow, at, &state);
		data_state_step(&flow->machine, &state, &code->steps[at], &flow->touched[at]);
		if (code->links[at].target != NO_ID)
			reach(flow, flow->block_of[code->links[at].target], &state);
		if (code->steps[at].flow == FLOW_INDIRECT_JUMP)
			reach_orphans(flow, &state);
	}
	if (at < count && code->links[at].follows_on)
		reach(flow, index + 1, &state);
}

/* Sweeps forward, so that a block mostly runs after those that lead to it. */
static void settle(struct data_flow_graph *flow)
{
	size_t count = arrlenu(flow->blocks);

	while (flow->first_waiting < count) {
		uint32_t index = flow->first_waiting;

		for (flow->first_waiting = NO_ID; index < count; index++) {
			if (flow->blocks[index].is_waiting) {
				flow->blocks[index].is_waiting = false;
				run_block(flow, index);
			}
		}
	}
	array_for_each(block, flow->blocks)
		block->is_settled = block->entry;
}

/* What no known path reaches, such as a landing pad, comes second and cannot spoil the rest. */
static void run_paths(struct data_flow_graph *flow)
{
	struct data_state start;

	if (!flow->blocks)
		return;
	data_state_reset(&start);
	start.regs[ROLE_SP] = value_at(SPACE_FRAME, -flow->code->arch->entry_depth);
	reach(flow, 0, &start);
	settle(flow);

	data_state_reset(&start);
	for (uint32_t index = 0; index < arrlenu(flow->blocks); index++)
		reach(flow, index, &start);
	settle(flow);
}

struct touched *data_flow_run(const struct data_context *context, const struct data_code *code)
{
	const struct type_source *source = &context->source;
	AUTO_ARRAY struct binding *bindings = NULL;

	if (!source->operations->bindings(source->self, &code->symbol, &bindings))
		return NULL;

	struct data_flow_graph flow = {
		.machine = { .arch = code->arch, .context = context },
		.code = code,
		.touched = xcalloc(arrlenu(code->steps), sizeof(struct touched)),
	};
	take_bindings(&flow, bindings);
	find_blocks(&flow);
	run_paths(&flow);

	array_for_each(block, flow.blocks)
		free(block->entry);
	arrfree(flow.blocks);
	arrfree(flow.orphans);
	arrfree(flow.locals);
	free(flow.block_of);
	free(flow.switched);
	free(flow.seeds);
	return flow.touched;
}
