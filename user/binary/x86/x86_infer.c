#include "binary/x86/x86_infer.h"

#include "binary/x86/x86_frame.h"

enum {
	STACK_ALIGNMENT = 16,
	ALIGNED_DEPTH = 8,
};

/* An instruction, and the frame before it. */
struct infer_step {
	struct x86_frame frame;
	uint32_t offset; /* in the gap */
	uint8_t length;
	bool is_entry;
	bool is_indirect_jump;
};

enum path_origin {
	ORIGIN_GUESS,
	ORIGIN_CALL_TARGET,
	ORIGIN_AFTER_CALL,
};

struct infer_path {
	uint64_t addr;
	struct x86_frame frame;
};

struct gap {
	struct x86_code code;
	struct infer_step *steps; /* growable array; the last ones are the running trial's */
	uint32_t *step_ids; /* for each byte, 0 or 1 + the index of the step that starts there */
	struct infer_path *jumps; /* growable arrays of paths still to follow */
	struct infer_path *targets;
	struct infer_path *returns;
	size_t decodes_left; /* keeps failed trials from taking quadratic time */
};

struct trial {
	enum path_origin origin;
	int32_t start_depth;
	size_t first_step;
	bool is_borne_out;
};

static bool gap_holds(const struct gap *gap, uint64_t addr)
{
	return addr - gap->code.addr < gap->code.size;
}

static const struct infer_step *step_at(const struct gap *gap, uint64_t addr)
{
	uint32_t id = gap->step_ids[addr - gap->code.addr];

	return id ? &gap->steps[id - 1] : NULL;
}

static bool frames_agree(const struct x86_frame *a, const struct x86_frame *b)
{
	return a->has_frame_pointer == b->has_frame_pointer &&
	       (a->has_frame_pointer || a->depth == b->depth);
}

/*
 * A function's calls are all aligned alike. Running on from one that never returns into the next
 * function's prologue shifts the stack by half the alignment, which gives the mistake away.
 */
static bool note_call(struct gap *gap, struct trial *trial, const struct x86_instruction *call,
		      struct x86_frame frame)
{
	if (trial->origin == ORIGIN_AFTER_CALL && frame.depth != DEPTH_UNKNOWN &&
	    trial->start_depth != DEPTH_UNKNOWN &&
	    (frame.depth - trial->start_depth) % STACK_ALIGNMENT)
		return false;
	if (frame.has_frame_pointer || frame.depth % STACK_ALIGNMENT == ALIGNED_DEPTH)
		trial->is_borne_out = true;
	if (call->flow == FLOW_CALL) {
		if (call->target == call->addr + call->length) /* only pushes its own address */
			return false;
		arrput(gap->targets, ((struct infer_path){ .addr = call->target }));
	}
	arrput(gap->returns, ((struct infer_path){ call->addr + call->length, frame }));
	return true;
}

/* Takes one instruction, and queues what may come next. False on a contradiction. */
static bool follow(struct gap *gap, struct trial *trial, struct infer_path path)
{
	struct x86_instruction next;

	if (!gap_holds(gap, path.addr))
		return path.frame.depth == 0; /* a tail call */

	const struct infer_step *known = step_at(gap, path.addr);

	if (known) {
		trial->is_borne_out |= known < gap->steps + trial->first_step;
		return frames_agree(&known->frame, &path.frame);
	}
	if (!gap->decodes_left || !x86_decode(&gap->code, path.addr, &next))
		return false;
	gap->decodes_left--;
	/* Padding after a call is a sign that the function ends there. */
	if (arrlenu(gap->steps) == trial->first_step && next.decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
		trial->is_borne_out = false;

	struct infer_step step = { path.frame, path.addr - gap->code.addr, next.length,
				   .is_indirect_jump = next.flow == FLOW_INDIRECT_JUMP };

	arrput(gap->steps, step);
	gap->step_ids[step.offset] = arrlenu(gap->steps);
	if (next.flow == FLOW_CALL || next.flow == FLOW_INDIRECT_CALL)
		return note_call(gap, trial, &next, path.frame);
	if (next.flow == FLOW_RETURN) {
		trial->is_borne_out = true;
		return path.frame.depth == 0;
	}
	if (!x86_frame_step(&path.frame, &next))
		return false;
	if (next.flow == FLOW_JUMP || next.flow == FLOW_CONDITIONAL)
		arrput(gap->jumps, ((struct infer_path){ next.target, path.frame }));
	if (next.flow == FLOW_NEXT || next.flow == FLOW_CONDITIONAL || next.flow == FLOW_SYSTEM)
		arrput(gap->jumps, ((struct infer_path){ next.addr + next.length, path.frame }));
	return true;
}

static bool run_trial(struct gap *gap, struct infer_path start, enum path_origin origin)
{
	struct trial trial = { origin, start.frame.depth, arrlenu(gap->steps),
			       origin != ORIGIN_GUESS };
	size_t target_count = arrlenu(gap->targets), return_count = arrlenu(gap->returns);
	bool is_consistent = follow(gap, &trial, start);

	while (is_consistent && arrlenu(gap->jumps))
		is_consistent = follow(gap, &trial, arrpop(gap->jumps));
	if (is_consistent && trial.is_borne_out) {
		if (arrlenu(gap->steps) > trial.first_step)
			gap->steps[trial.first_step].is_entry = start.frame.depth == 0;
		return true;
	}
	while (arrlenu(gap->steps) > trial.first_step)
		gap->step_ids[arrpop(gap->steps).offset] = 0;
	arrclear(gap->jumps);
	arrsetlen(gap->targets, target_count);
	arrsetlen(gap->returns, return_count);
	return false;
}

/* Tries a guess, and then all that it leads to: the surest first. */
static bool explore(struct gap *gap, uint64_t addr, struct x86_frame frame)
{
	if (!run_trial(gap, (struct infer_path){ addr, frame }, ORIGIN_GUESS))
		return false;
	while (arrlenu(gap->targets) || arrlenu(gap->returns)) {
		if (arrlenu(gap->targets))
			run_trial(gap, arrpop(gap->targets), ORIGIN_CALL_TARGET);
		else
			run_trial(gap, arrpop(gap->returns), ORIGIN_AFTER_CALL);
	}
	return true;
}

/* Where code that is run into from above ends: no function or case starts within it. */
static uint64_t skip_block(const struct gap *gap, uint64_t addr)
{
	struct x86_instruction next;

	while (x86_decode_flow(&gap->code, addr, &next) && !step_at(gap, addr)) {
		addr += next.length;
		if (next.flow != FLOW_NEXT && next.flow != FLOW_CONDITIONAL &&
		    next.flow != FLOW_SYSTEM)
			break;
	}
	return addr;
}

/* Code that nothing known leads to is a case of the last switch, or else a new function. */
static void sweep(struct gap *gap)
{
	const struct x86_frame on_entry = { 0 };
	struct x86_frame at_switch = on_entry;
	struct x86_instruction next;

	for (uint64_t addr = gap->code.addr; gap_holds(gap, addr) && gap->decodes_left;) {
		const struct infer_step *step = step_at(gap, addr);

		if (step) {
			if (step->is_entry || (step->is_indirect_jump && step->frame.depth))
				at_switch = step->frame;
			addr += step->length;
		} else if (!x86_decode_flow(&gap->code, addr, &next)) {
			return; /* a table of data, of which assembly code can have megabytes */
		} else if (next.decoded.mnemonic == ZYDIS_MNEMONIC_NOP || next.flow == FLOW_STOP) {
			addr += next.length;
		} else if (!(at_switch.depth && explore(gap, addr, at_switch)) &&
			   !explore(gap, addr, on_entry)) {
			at_switch = on_entry;
			addr = skip_block(gap, addr);
		}
	}
}

void x86_infer_rows(struct unwind_builder *builder, struct code_span code)
{
	struct gap gap = {
		.code = x86_code_in(builder->arch, code),
		.step_ids = xcalloc(code.size, sizeof(*gap.step_ids)),
		.decodes_left = code.size,
	};

	sweep(&gap);
	for (uint64_t addr = code.addr; gap_holds(&gap, addr); addr++) {
		const struct infer_step *step = step_at(&gap, addr);

		if (step)
			unwind_builder_add(builder, addr, addr + step->length,
					   x86_frame_rule(&step->frame));
	}
	free(gap.step_ids);
	arrfree(gap.steps);
	arrfree(gap.jumps);
	arrfree(gap.targets);
	arrfree(gap.returns);
}
