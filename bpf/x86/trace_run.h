/*
 * The branch emulator's interpreter: runs a thread forward on a private copy of its state, and
 * notes each taken branch. It ends rather than guess. The host calls trace_begin(), then
 * trace_round() up to TRACE_ROUNDS times, then trace_finish(). Its struct tracer starts as zeros.
 */
#pragma once

#include "bpf/x86/trace_vector.h"

SHARED_INLINE int enter_region(struct tracer *t, __u64 addr)
{
	struct trace_region *region = find_region(t, addr, true);

	if (!region)
		return TRACE_UNREADABLE;
	if (!(region->access & REGION_FIXED_CODE))
		return TRACE_MUTABLE_CODE;
	t->code_file = region->file;
	if (!region->span.size && !host_find_span(t, region))
		return TRACE_NOT_DECODED;

	/* A mapping may go on past its file's code, where the places are another file's. */
	__u64 placed = region->span.size - region->file_offset;
	if (addr - region->start + region->file_offset >= region->span.size)
		return TRACE_UNMODELLED;
	t->code_start = region->start;
	t->code_size = placed < region->size ? placed : region->size;
	t->code_bias = region->start - region->file_offset - region->span.base;
	return TRACE_NONE;
}

/* Returns the position of the first operation at `place`, or 0. */
SHARED_INLINE __u32 find_op(struct tracer *t, __u32 place)
{
	__u32 hash = trace_place_hash(place);

	TRACE_ROLLED
	for (__u32 probe = 0; probe < TRACE_MAX_PROBES; probe++) {
		__u32 slot = host_slot(t, hash + probe), position = slot & TRACE_POSITION_MASK;

		if (!slot)
			break;
		if (slot != trace_slot(hash, position))
			continue;

		const struct trace_op *op = host_op(t, position);
		if (op && op->place == place)
			return position;
	}
	return 0;
}

TRACE_FUNCTION trace_go_to(struct tracer *t, __u64 addr)
{
	TRACE_ENTER(t);
	t->scalars[SCALAR_IP].bits = addr;
	if (addr - t->code_start >= t->code_size) {
		int end = enter_region(t, addr);

		if (end)
			return end;
	}
	t->position = find_op(t, addr - t->code_bias);
	return t->position ? TRACE_NONE : TRACE_NOT_DECODED;
}

/* The index is large and cold, so a jump first tries where it went last time. */
SHARED_INLINE int follow_hint(struct tracer *t, struct trace_op *jump, __u64 target)
{
	__u32 hint = *(volatile __u32 *)&jump->hint;
	const struct trace_op *hinted = host_op(t, hint);

	if (hinted && hinted->place == target - t->code_bias && hint >= TRACE_FIRST_POSITION &&
	    target - t->code_start < t->code_size) {
		t->position = hint;
		return TRACE_NONE;
	}

	int end = trace_go_to(t, target);
	if (!end)
		jump->hint = t->position;
	return end;
}

SHARED_INLINE int run_jump(struct tracer *t, struct trace_op *op)
{
	const struct trace_value *base = scalar(t, op->a), *cx = &t->scalars[CPU_CX];
	struct trace_value taken = { true, 0 };

	if (op->code == OP_BRANCH)
		taken = test_condition(t, op);
	else if (op->code == OP_BRANCH_IF_CLEAR)
		taken = (struct trace_value){ ~all_if_any(cx->bits), cx->unknown };
	if (taken.unknown | base->unknown)
		return TRACE_UNKNOWN_BRANCH;
	if (!taken.bits)
		return TRACE_NONE;

	__u64 from = t->scalars[SCALAR_IP].bits, to = base->bits + op->imm;
	t->scalars[SCALAR_IP].bits = to;
	if (op->dst) {
		t->records[~t->record_count % MAX_BRANCH_RECORDS] =
			(struct branch_entry){ from, to, (__u64)op->dst << TRACE_TYPE_SHIFT };
		if (++t->record_count == MAX_BRANCH_RECORDS)
			return TRACE_FULL;
	}
	return follow_hint(t, op, to);
}

/* For an address that is not known, or that crosses into another line. */
TRACE_FUNCTION trace_load_or_store(struct tracer *t)
{
	TRACE_ENTER(t);
	const struct trace_op *op = &t->op;
	struct trace_value addr = operand_sum(t, op);
	bool is_store = op->code == OP_STORE;
	int end = is_store ? TRACE_UNKNOWN_STORE : TRACE_NONE;

	t->datum = is_store ? *scalar(t, op->dst) : (struct trace_value){ 0, size_mask(op->size) };
	if (addr.unknown)
		t->scalars[CPU_SP].unknown |= all_if_any(op->aux);
	else
		end = trace_access(t, addr.bits, op->size, is_store);
	if (!is_store)
		*scalar(t, op->dst) = t->datum;
	t->scalars[CPU_SP].bits += (__s8)op->aux;
	return end;
}

SHARED_INLINE int run_load_or_store(struct tracer *t, const struct trace_op *op)
{
	struct trace_value addr = operand_sum(t, op);

	if (addr.unknown || addr.bits % TRACE_LINE_BYTES + op->size > TRACE_LINE_BYTES) {
		t->op = *op;
		return trace_load_or_store(t);
	}

	int number = line_holding(t, addr.bits);
	if (number < 0)
		return -number;

	int end = access_line(line_at(t, number), addr.bits, op->size, scalar(t, op->dst),
			      op->code == OP_STORE);
	if (op->aux)
		t->scalars[CPU_SP].bits += (__s8)op->aux;
	return end;
}

/* Does up to a word of rep movs or rep stos, and arranges to be run again. */
TRACE_FUNCTION trace_repeat(struct tracer *t)
{
	TRACE_ENTER(t);
	struct trace_value *count = &t->scalars[CPU_CX], *ax = &t->scalars[CPU_AX];
	struct trace_value *to = &t->scalars[CPU_DI], *from = &t->scalars[CPU_SI];
	__u64 size = t->op.size, mask = size_mask(size), copies = -(__u64)t->op.aux;
	__u64 elements = 8 / size;

	if (count->unknown | to->unknown | (from->unknown & copies))
		return TRACE_UNKNOWN_STORE;
	if (!count->bits)
		return TRACE_NONE;
	/* A copy to just above its source reads what it has written. */
	if (count->bits < elements || (copies && to->bits - from->bits < 8))
		elements = 1;

	__u64 bytes = elements * size;
	t->datum.bits = (ax->bits & mask) * (~0ULL / mask);
	t->datum.unknown = (ax->unknown & mask) * (~0ULL / mask);
	int end = copies ? trace_access(t, from->bits, bytes, false) : TRACE_NONE;
	if (end)
		return end;
	count->bits -= elements;
	from->bits += bytes & copies;
	to->bits += bytes;
	t->position--;
	return trace_access(t, to->bits - bytes, bytes, true);
}

/* Kept out of the round, which the verifier goes through several times. */
TRACE_FUNCTION trace_rare_op(struct tracer *t)
{
	TRACE_ENTER(t);
	switch (t->op.code) {
	case OP_DIVIDE:
		return trace_divide(t);
	case OP_STOP:
		return t->op.aux;
	case OP_REPEAT:
		return trace_repeat(t);
	case OP_VECTOR_STORE:
		return trace_store_vector(t);
	case OP_VECTOR_EXTRACT:
	case OP_VECTOR_SIGNS:
		return trace_vector_to_scalar(t);
	default:
		return trace_write_vector(t);
	}
}

SHARED_INLINE void run_forget(struct tracer *t, const struct trace_op *op)
{
	scalar(t, op->dst)->unknown = ~0ULL;
	t->live_vectors &= ~(__u64)(__u32)op->imm;
	t->unknown_flags |= op->flags >> 4;
}

SHARED_INLINE int run_op(struct tracer *t, struct trace_op *op)
{
	__u8 code = op->code;

	if (code <= OP_STORE)
		return run_load_or_store(t, op);
	if (code <= OP_BRANCH_IF_CLEAR)
		return run_jump(t, op);
	if (code == OP_FORGET) {
		run_forget(t, op);
		return TRACE_NONE;
	}

	struct trace_value a = *scalar(t, op->a), y = operand_y(t, op), result;
	if (code <= OP_MOVE) {
		result = code == OP_MOVE ? y : sum_of(a, y);
	} else if (code == OP_EXTEND) {
		result = extended(op, a);
	} else if (is_plain_arithmetic(op, a, y)) {
		result = run_plain_arithmetic(t, op, a.bits, y.bits);
	} else {
		t->op = *op;
		return code <= OP_SWAP_BYTES ? trace_compute(t) : trace_rare_op(t);
	}
	write_result(t, op, result);
	return TRACE_NONE;
}

SHARED_INLINE int step(struct tracer *t)
{
	struct trace_op *op = host_op(t, t->position++);

	if (!op)
		return TRACE_UNMODELLED;
	t->scalars[SCALAR_IP].bits = t->code_bias + op->place;
	return run_op(t, op);
}

/* Longer rounds save calls, but kernels up to 6.12 at least verify each step of one anew. */
TRACE_FUNCTION trace_round(struct tracer *t)
{
	TRACE_ENTER(t);
	TRACE_ROLLED
	for (__u32 i = 0; i < TRACE_STEPS_PER_ROUND; i++) {
		int end = step(t);

		if (end)
			return end;
	}
	return TRACE_NONE;
}

SHARED_INLINE __u32 flags_from_x86(__u64 rflags)
{
	return (rflags >> 11 & 1) * FLAG_OVERFLOW | (rflags & 1) * FLAG_CARRY |
	       (rflags >> 6 & 1) * FLAG_ZERO | (rflags >> 7 & 1) * FLAG_SIGN;
}

/* Sets t->end, which the host then sets to the result of each round until it is not TRACE_NONE. */
SHARED_INLINE void trace_begin(struct tracer *t, const struct cpu_state *state)
{
	enum {
		X86_DIRECTION_FLAG = 1 << 10
	};

	for (__u32 i = 0; i < CPU_REG_COUNT; i++)
		t->scalars[i] = (struct trace_value){ state->regs[i], 0 };
	for (__u32 i = SCALAR_MASK; i < SCALAR_COUNT; i++)
		t->scalars[i].unknown = ~0ULL;
	for (__u32 i = 0; i < TRACE_LINE_SLOTS / 8; i++)
		*(volatile __u64 *)&t->line_slots[i] = 0;
	t->scalars[SCALAR_IP].bits = state->ip;
	t->scalars[SCALAR_FS] =
		(struct trace_value){ state->thread_pointer, ~all_if_any(state->thread_pointer) };
	t->flags = flags_from_x86(state->flags);
	t->unknown_flags = FLAG_PARITY;
	t->live_vectors = 1ULL << VECTOR_ZERO;
	t->record_count = t->line_count = 0;
	t->code_regions.count = t->code_size = 0;
	t->end = state->flags & X86_DIRECTION_FLAG ? TRACE_UNMODELLED : trace_go_to(t, state->ip);
}

/* Afterwards SCALAR_IP is the first instruction that was not run to its end. */
SHARED_INLINE void trace_finish(struct tracer *t)
{
	const struct trace_op *next = host_op(t, t->position);

	if (t->end != TRACE_NONE)
		return;
	t->end = TRACE_STEP_LIMIT;
	if (next)
		t->scalars[SCALAR_IP].bits = t->code_bias + next->place;
}
