/* The emulator's integer operations and flags. */
#pragma once

#include "bpf/x86/trace_state.h"

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* Y: known bit by bit where imm is 0, which is so for all but addresses. */
SHARED_INLINE struct trace_value operand_y(struct tracer *t, const struct trace_op *op)
{
	const struct trace_value *b = scalar(t, op->b);

	return (struct trace_value){ (b->bits << op->scale % 64) + op->imm,
				     b->unknown << op->scale % 64 };
}

/* A carry can take an unknown bit anywhere above it. */
SHARED_INLINE __u64 carried_upward(__u64 unknown)
{
	return unknown | -unknown;
}

SHARED_INLINE struct trace_value sum_of(struct trace_value a, struct trace_value y)
{
	return (struct trace_value){ a.bits + y.bits, carried_upward(a.unknown | y.unknown) };
}

SHARED_INLINE struct trace_value operand_sum(struct tracer *t, const struct trace_op *op)
{
	struct trace_value a = *scalar(t, op->a);

	return sum_of(a, operand_y(t, op));
}

SHARED_INLINE void write_result(struct tracer *t, const struct trace_op *op,
				struct trace_value value)
{
	struct trace_value *dst = scalar(t, op->dst);
	__u64 mask = size_mask(op->size), kept = ~mask & all_if_negative(op->size - 4LL);

	dst->bits = (value.bits & mask) | (dst->bits & kept);
	dst->unknown = (value.unknown & mask) | (dst->unknown & kept);
}

/* A result, and the flags that go with it. */
struct outcome {
	struct trace_value value;
	__u32 flags, unknown_flags;
};

/* Adds the zero and sign flags, which follow from the result. */
SHARED_INLINE void derive_flags(struct outcome *outcome, __u32 size)
{
	__u64 bits = outcome->value.bits << spare_bits(size);
	__u64 unknown = outcome->value.unknown << spare_bits(size);
	__u64 maybe_zero = ~all_if_any(bits & ~unknown);

	outcome->flags |= (maybe_zero & FLAG_ZERO) | (bits >> 63) * FLAG_SIGN;
	outcome->unknown_flags |=
		(maybe_zero & all_if_any(unknown) & FLAG_ZERO) | (unknown >> 63) * FLAG_SIGN;
}

SHARED_INLINE void write_flags(struct tracer *t, const struct trace_op *op, __u32 flags,
			       __u32 unknown)
{
	__u32 computed = op->flags & FLAG_ALL;

	t->flags = choose_bits(computed, flags, t->flags);
	t->unknown_flags = choose_bits(computed, unknown, t->unknown_flags) | op->flags >> 4;
}

/* Whether condition aux holds, in the lowest bit. */
SHARED_INLINE struct trace_value test_condition(struct tracer *t, const struct trace_op *op)
{
	/* For each pair of x86's conditions, the flags that it tests and its truth table. */
	const __u64 tested = 0x0d09100806040201;
	const __u64 overflow = 0xaaaa, carry = 0xcccc, zero = 0xf0f0, sign = 0xff00;
	const __u64 less = sign ^ overflow;
	const __u64 first_tables = overflow | carry << 16 | zero << 32 | (carry | zero) << 48;
	const __u64 other_tables = sign | less << 32 | (less | zero) << 48;
	__u64 pair = op->aux / 2 % 8;
	__u64 tables = choose_bits(-(pair / 4), other_tables, first_tables);

	return (struct trace_value){ (tables >> (pair * 16 + t->flags) % 64 ^ op->aux) & 1,
				     tested >> pair * 8 & t->unknown_flags };
}

SHARED_INLINE struct trace_value extended(const struct trace_op *op, struct trace_value a)
{
	return (struct trace_value){ sign_extend(a.bits, op->aux) & op->imm,
				     sign_extend(a.unknown, op->aux) & op->imm };
}

SHARED_INLINE struct trace_value selected(struct tracer *t, const struct trace_op *op,
					  struct trace_value a, struct trace_value y)
{
	struct trace_value holds = test_condition(t, op), chosen = choose_value(-holds.bits, y, a);

	chosen.unknown |= all_if_any(holds.unknown) & (a.unknown | y.unknown | (a.bits ^ y.bits));
	return chosen;
}

/* a - y - borrow is a + ~y + !borrow, with the carry out inverted. */
SHARED_INLINE struct outcome add(struct tracer *t, const struct trace_op *op, struct trace_value a,
				 struct trace_value y)
{
	__u64 subtracts = op->code - OP_ADD;
	__u64 addend = y.bits ^ -subtracts;
	__u64 sum = a.bits + addend + ((t->flags / FLAG_CARRY & op->aux) ^ subtracts);
	__u64 unknown =
		carried_upward(a.unknown | y.unknown | (t->unknown_flags / FLAG_CARRY & op->aux));
	__u64 carries = ((a.bits & addend) | ((a.bits | addend) & ~sum)) << spare_bits(op->size);

	return (struct outcome){
		{ sum, unknown },
		(carries >> 63 ^ subtracts) * FLAG_CARRY | (carries ^ carries << 1) >> 63,
		all_if_negative(unknown << spare_bits(op->size)) & (FLAG_CARRY | FLAG_OVERFLOW),
	};
}

/* A known 0 decides an AND, and a known 1 an OR. */
SHARED_INLINE struct trace_value logic(__u8 code, struct trace_value a, struct trace_value y)
{
	__u64 unknown = a.unknown | y.unknown;

	if (code == OP_AND)
		return (struct trace_value){ a.bits & y.bits, unknown & (a.bits | a.unknown) &
								      (y.bits | y.unknown) };
	if (code == OP_OR)
		return (struct trace_value){ a.bits | y.bits, unknown & (~a.bits | a.unknown) &
								      (~y.bits | y.unknown) };
	return (struct trace_value){ a.bits ^ y.bits, unknown };
}

SHARED_INLINE struct outcome arithmetic(struct tracer *t, const struct trace_op *op,
					struct trace_value a, struct trace_value y)
{
	return op->code <= OP_SUB ? add(t, op, a, y)
				  : (struct outcome){ logic(op->code, a, y), 0, 0 };
}

SHARED_INLINE bool is_plain_arithmetic(const struct trace_op *op, struct trace_value a,
				       struct trace_value y)
{
	return op->code <= OP_XOR && !(a.unknown | y.unknown | op->aux | (op->flags ^ FLAG_ALL));
}

/* The usual case, which the compiler cuts to half its length from the constants given here. */
SHARED_INLINE struct trace_value run_plain_arithmetic(struct tracer *t, const struct trace_op *op,
						      __u64 a, __u64 y)
{
	struct trace_op plain = { .code = op->code, .size = op->size };
	struct outcome outcome =
		arithmetic(t, &plain, (struct trace_value){ a, 0 }, (struct trace_value){ y, 0 });

	derive_flags(&outcome, plain.size);
	t->flags = outcome.flags;
	t->unknown_flags = FLAG_PARITY;
	return outcome.value;
}

/* Shifts a value, or its mask of unknown bits, by 1 to 63. The last bit out goes to *carry. */
SHARED_INLINE __u64 shift_bits(const struct trace_op *op, __u64 bits, __u32 count, __u32 *carry)
{
	__u32 spare = spare_bits(op->size);
	__u64 at_top = bits << spare;

	if (op->code == OP_SHIFT_LEFT) {
		*carry = at_top << (count - 1) >> 63;
		return bits << count;
	}
	bits = op->code == OP_SHIFT_SIGNED ? (__u64)((__s64)at_top >> spare) : at_top >> spare;
	*carry = bits >> (count - 1) & 1;
	if (op->code == OP_ROTATE_LEFT)
		return bits << (count & (63 - spare)) | bits >> (-count & (63 - spare));
	return op->code == OP_SHIFT_SIGNED ? (__u64)((__s64)bits >> count) : bits >> count;
}

SHARED_INLINE struct outcome shift(struct trace_op *op, struct trace_value a, struct trace_value y)
{
	__u32 count_mask = 31 | (op->size & 8) << 2;
	__u32 count = y.bits & count_mask, carry = 0, unknown_carry = 1;

	if (y.unknown & count_mask) {
		a.unknown = ~0ULL;
	} else if (!count) {
		op->flags = 0;
	} else {
		a.bits = shift_bits(op, a.bits, count, &carry);
		a.unknown = shift_bits(op, a.unknown, count, &unknown_carry);
		unknown_carry |= (op->size * 8 - 1 - count) >> 31; /* x86 leaves it undefined */
	}
	return (struct outcome){ a, carry * FLAG_CARRY, unknown_carry * FLAG_CARRY };
}

SHARED_INLINE __u64 product_high(__u64 a, __u64 b)
{
	__u64 low = (a & 0xffffffff) * (b & 0xffffffff);
	__u64 middle = (a >> 32) * (b & 0xffffffff) + (low >> 32);
	__u64 other_middle = (a & 0xffffffff) * (b >> 32) + (middle & 0xffffffff);

	return (a >> 32) * (b >> 32) + (middle >> 32) + (other_middle >> 32);
}

/* With one factor moved to the top, a 128-bit product splits where one of any size does. */
SHARED_INLINE struct outcome multiply(const struct trace_op *op, struct trace_value a,
				      struct trace_value y)
{
	__u32 spare = spare_bits(op->size);
	__u64 is_signed = -(__u64)(op->aux & PRODUCT_SIGNED);
	__u64 left = a.bits << spare;
	__u64 right = sign_extend(y.bits, op->size) & (is_signed | size_mask(op->size));
	__u64 low = left * right, high = product_high(left, right);
	__u64 unknown = all_if_any((a.unknown | y.unknown) << spare);

	high -= is_signed & ((all_if_negative(left) & right) + (all_if_negative(right) & left));
	return (struct outcome){ { op->aux & PRODUCT_HIGH ? high : low >> spare, unknown },
				 all_if_any(high ^ (is_signed & all_if_negative(low))),
				 unknown };
}

SHARED_INLINE __u64 negate_if(__u64 all_or_none, __u64 value)
{
	return (value ^ all_or_none) - all_or_none;
}

/* Sizes 4 and 8. BPF divides only unsigned 64-bit numbers; wider ones give unknown results. */
TRACE_FUNCTION trace_divide(struct tracer *t)
{
	TRACE_ENTER(t);
	const struct trace_op *op = &t->op;
	struct trace_value *ax = &t->scalars[CPU_AX], *dx = &t->scalars[CPU_DX],
			   y = operand_y(t, op);
	__u32 size = op->size;
	__u64 mask = size_mask(size), is_signed = -(__u64)op->aux;
	__u64 dividend = size == 8 ? ax->bits : dx->bits << 32 | (ax->bits & mask);
	__u64 divisor = sign_extend(y.bits, size) & (is_signed | mask);
	__u64 dividend_sign = is_signed & all_if_negative(dividend);
	__u64 divisor_sign = is_signed & all_if_negative(divisor);
	__u64 unknown = all_if_any((ax->unknown | dx->unknown | y.unknown) & mask);
	__u64 quotient = 0, remainder = 0;

	if (size == 8)
		unknown |= all_if_any(dx->bits ^ dividend_sign);
	if (!unknown) {
		__u64 largest = (mask >> op->aux % 2) - (dividend_sign ^ divisor_sign);

		dividend = negate_if(dividend_sign, dividend);
		divisor = negate_if(divisor_sign, divisor);
		if (!divisor || dividend / divisor > largest)
			return TRACE_UNMODELLED; /* the thread is about to get a signal */
		quotient = negate_if(dividend_sign ^ divisor_sign, dividend / divisor);
		remainder = negate_if(dividend_sign, dividend % divisor);
	}
	*ax = (struct trace_value){ quotient & mask, unknown & mask };
	*dx = (struct trace_value){ remainder & mask, unknown & mask };
	write_flags(t, op, 0, FLAG_ALL);
	return TRACE_NONE;
}

SHARED_INLINE __u64 count_ones(__u64 bits)
{
	bits -= bits >> 1 & EACH_BYTE(0x55);
	bits = (bits & EACH_BYTE(0x33)) + (bits >> 2 & EACH_BYTE(0x33));
	return ((bits + (bits >> 4)) & EACH_BYTE(0x0f)) * EACH_BYTE(1) >> 56;
}

/* The zeros that a scan passes before it meets a set bit, from above or from below. */
SHARED_INLINE __u64 zeros_passed(__u64 bits, bool from_above)
{
	if (!from_above)
		return ~carried_upward(bits);
	for (__u32 shift = 1; shift < 64; shift *= 2)
		bits |= bits >> shift;
	return ~bits;
}

/* A scan's result is known if it meets a set bit before any unknown one. */
SHARED_INLINE struct outcome count_bits(struct trace_op *op, struct trace_value y)
{
	__u64 mask = size_mask(op->size), ones = y.bits & ~y.unknown & mask;
	__u64 is_zero = ~all_if_any(ones), unsure_if_zero = is_zero & all_if_any(y.unknown & mask);
	__u64 counted = op->code == OP_COUNT_ONES ? mask : zeros_passed(ones, op->aux) & mask;
	struct trace_value count = { count_ones(op->code == OP_COUNT_ONES ? ones : counted),
				     all_if_any(y.unknown & counted) };
	__u32 flag_of_zero = op->code == OP_COUNT_ZEROS ? FLAG_CARRY : FLAG_ZERO;

	if (op->code == OP_BIT_INDEX) {
		count.bits ^= (op->size * 8 - 1) & -(__u64)op->aux;
		count.unknown |= is_zero;
		/* For 0, some processors leave even the upper half of the register alone. */
		op->size = choose_bits(count.unknown, 8, op->size);
	}
	return (struct outcome){ count, is_zero & flag_of_zero, unsure_if_zero & flag_of_zero };
}

SHARED_INLINE struct trace_value swapped(const struct trace_op *op, struct trace_value y)
{
	return (struct trace_value){ __builtin_bswap64(y.bits) >> spare_bits(op->size),
				     __builtin_bswap64(y.unknown) >> spare_bits(op->size) };
}

/* The less usual operations, in one function so that they share the reading and the writing. */
TRACE_FUNCTION trace_compute(struct tracer *t)
{
	TRACE_ENTER(t);
	struct trace_op *op = &t->op;
	struct trace_value a = *scalar(t, op->a), y = operand_y(t, op);
	struct outcome outcome = { 0 };
	__u8 code = op->code;

	if (code <= OP_XOR)
		outcome = arithmetic(t, op, a, y);
	else if (code <= OP_ROTATE_LEFT)
		outcome = shift(op, a, y);
	else if (code <= OP_BIT_INDEX)
		outcome = count_bits(op, y);
	else if (code == OP_MULTIPLY)
		outcome = multiply(op, a, y);
	else if (code == OP_SELECT)
		outcome.value = selected(t, op, a, y);
	else
		outcome.value = swapped(op, y);
	if (op->code <= OP_COUNT_ZEROS)
		derive_flags(&outcome, op->size);
	write_flags(t, op, outcome.flags, outcome.unknown_flags);
	write_result(t, op, outcome.value);
	return TRACE_NONE;
}
