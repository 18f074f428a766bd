/*
 * The emulator's vector operations, eight bytes at a time. BPF cannot see vector registers, so they
 * start unknown; what matters is the integers and strings that pass through them from memory.
 */
#pragma once

#include "bpf/x86/trace_integer.h"
#include "bpf/x86/trace_memory.h"

SHARED_INLINE struct trace_value *lane_at(struct tracer *t, __u32 vector, __u32 lane)
{
	return &t->vectors[vector % VECTOR_COUNT][lane % VECTOR_LANES];
}

SHARED_INLINE struct trace_value read_lane(struct tracer *t, __u32 vector, __u32 lane)
{
	struct trace_value value = *lane_at(t, vector, lane);

	value.unknown |= (t->live_vectors >> vector % 64 & 1) - 1;
	return value;
}

/* The top bit of each element. */
SHARED_INLINE __u64 element_tops(__u32 bytes)
{
	return ~0ULL / size_mask(bytes) << (bytes * 8 - 1) % 64;
}

/* Fills each element whose top bit is set, given no other bits. */
SHARED_INLINE __u64 fill_from_tops(__u64 tops, __u32 bytes)
{
	return (tops >> (bytes * 8 - 1) % 64) * size_mask(bytes);
}

/* Fills each element that is not zero. */
SHARED_INLINE __u64 fill_nonzero(__u64 bits, __u64 tops, __u32 bytes)
{
	return fill_from_tops((((bits & ~tops) + ~tops) | bits) & tops, bytes);
}

SHARED_INLINE __u64 bytes_from_bits(__u64 bits)
{
	return fill_nonzero(EACH_BYTE(bits & 0xff) & 0x8040201008040201, EACH_BYTE(0x80), 1);
}

SHARED_INLINE __u64 bits_from_bytes(__u64 bytes)
{
	return (bytes & EACH_BYTE(0x80)) * 0x0002040810204081 >> 56;
}

SHARED_INLINE __u64 pick_from_table(__u32 table, __u64 high, __u64 low)
{
	return choose_bits(high,
			   choose_bits(low, -(__u64)(table >> 3 & 1), -(__u64)(table >> 2 & 1)),
			   choose_bits(low, -(__u64)(table >> 1 & 1), -(__u64)(table & 1)));
}

/* These three leave a lane of the result in t->datum. */
TRACE_FUNCTION trace_lane_logic(struct tracer *t, __u32 lane)
{
	TRACE_ENTER(t);
	struct trace_value dst = read_lane(t, t->op.dst, lane);
	struct trace_value a = read_lane(t, t->op.a, lane), b = read_lane(t, t->op.b, lane);
	__u32 table = t->op.imm;

	t->datum.bits = choose_bits(dst.bits, pick_from_table(table >> 4, a.bits, b.bits),
				    pick_from_table(table, a.bits, b.bits));
	t->datum.unknown = (dst.unknown & all_if_any((table ^ table >> 4) & 0x0f)) |
			   (a.unknown & all_if_any((table ^ table >> 2) & 0x33)) |
			   (b.unknown & all_if_any((table ^ table >> 1) & 0x55));
	return TRACE_NONE;
}

TRACE_FUNCTION trace_lane_arithmetic(struct tracer *t, __u32 lane)
{
	TRACE_ENTER(t);
	struct trace_value a = read_lane(t, t->op.a, lane), b = read_lane(t, t->op.b, lane);
	__u32 bytes = 1 << t->op.scale % 4;
	__u64 tops = element_tops(bytes), differing = a.bits ^ b.bits;
	__u64 difference = ((a.bits | tops) - (b.bits & ~tops)) ^ (~differing & tops);
	__u64 below = choose_bits(differing, b.bits, difference) & tops;

	t->datum.unknown = fill_nonzero(a.unknown | b.unknown, tops, bytes);
	if (t->op.code == OP_VECTOR_EQUAL)
		t->datum.bits = ~fill_nonzero(differing, tops, bytes);
	else if (t->op.code == OP_VECTOR_MIN)
		t->datum.bits = choose_bits(fill_from_tops(below, bytes), a.bits, b.bits);
	else if (t->op.code == OP_VECTOR_SUB)
		t->datum.bits = difference;
	else
		t->datum.bits = ((a.bits & ~tops) + (b.bits & ~tops)) ^ (differing & tops);
	return TRACE_NONE;
}

TRACE_FUNCTION trace_lane_from_scalars(struct tracer *t, __u32 lane)
{
	TRACE_ENTER(t);
	struct trace_value a = *scalar(t, t->op.a), b = *scalar(t, t->op.b);

	if (t->op.code == OP_VECTOR_PACK) {
		t->datum = choose_value(all_if_any(lane), b, a);
	} else if (t->op.code == OP_VECTOR_BROADCAST) {
		__u64 mask = size_mask(1 << t->op.scale % 4), ones = ~0ULL / mask;

		t->datum =
			(struct trace_value){ (a.bits & mask) * ones, (a.unknown & mask) * ones };
	} else {
		__u32 shift = lane * 8 % 64;

		t->datum = choose_value(bytes_from_bits(b.bits >> shift),
					read_lane(t, t->op.a, lane), read_lane(t, t->op.dst, lane));
		t->datum.unknown |= bytes_from_bits(b.unknown >> shift);
	}
	return TRACE_NONE;
}

SHARED_INLINE int compute_lane(struct tracer *t, __u32 lane)
{
	const struct trace_op *op = &t->op;
	struct trace_value addr = operand_sum(t, op);

	switch (op->code) {
	case OP_VECTOR_LOAD:
		t->datum.unknown = ~0ULL;
		return addr.unknown ? TRACE_NONE
				    : trace_access(t, addr.bits + lane * 8ULL, 8, false);
	case OP_VECTOR_MOVE:
		t->datum = read_lane(t, op->a, lane);
		return TRACE_NONE;
	case OP_VECTOR_PACK ... OP_VECTOR_BROADCAST:
		return trace_lane_from_scalars(t, lane);
	case OP_VECTOR_LOGIC:
		return trace_lane_logic(t, lane);
	default:
		return trace_lane_arithmetic(t, lane);
	}
}

/* Lanes beyond the operation's size are cleared or kept. */
TRACE_FUNCTION trace_write_vector(struct tracer *t)
{
	TRACE_ENTER(t);
	TRACE_ROLLED
	for (__u32 lane = 0; lane < VECTOR_LANES; lane++) {
		int end = TRACE_NONE;

		if (lane * 8 < t->op.size)
			end = compute_lane(t, lane);
		else if (t->op.aux)
			t->datum = (struct trace_value){ 0, 0 };
		else
			t->datum = read_lane(t, t->op.dst, lane);
		if (end)
			return end;
		*lane_at(t, t->op.dst, lane) = t->datum;
	}
	t->live_vectors |= 1ULL << t->op.dst % 64;
	return TRACE_NONE;
}

TRACE_FUNCTION trace_store_vector(struct tracer *t)
{
	TRACE_ENTER(t);
	const struct trace_op *op = &t->op;
	struct trace_value addr = operand_sum(t, op);
	int end = addr.unknown ? TRACE_UNKNOWN_STORE : TRACE_NONE;

	TRACE_ROLLED
	for (__u32 lane = 0; lane < VECTOR_LANES && lane * 8 < op->size && !end; lane++) {
		t->datum = read_lane(t, op->dst, lane);
		end = trace_access(t, addr.bits + lane * 8ULL, 8, true);
	}
	return end;
}

TRACE_FUNCTION trace_vector_to_scalar(struct tracer *t)
{
	TRACE_ENTER(t);
	struct trace_value result = { 0, 0 };

	if (t->op.code == OP_VECTOR_EXTRACT) {
		struct trace_value lane = read_lane(t, t->op.a, (__u32)t->op.imm / 8);
		__u32 shift = (__u32)t->op.imm % 8 * 8;

		result.bits = lane.bits >> shift & size_mask(t->op.size);
		result.unknown = lane.unknown >> shift & size_mask(t->op.size);
	} else {
		const struct trace_value *lanes = lane_at(t, t->op.a, 0);

		TRACE_ROLLED
		for (__u32 lane = 0; lane < VECTOR_LANES; lane++) {
			result.bits |= bits_from_bytes(lanes[lane].bits) << lane * 8;
			result.unknown |= bits_from_bytes(lanes[lane].unknown) << lane * 8;
		}
		result.unknown |= (t->live_vectors >> t->op.a % 64 & 1) - 1;
		result.bits &= size_mask(t->op.size / 8);
		result.unknown &= size_mask(t->op.size / 8);
	}
	*scalar(t, t->op.dst) = result;
	return TRACE_NONE;
}
