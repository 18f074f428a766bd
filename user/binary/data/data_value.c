#include "binary/data/data_value.h"

enum {
	MAX_TAG_BITS = 7, /* what code may keep in the low bits of a pointer */
};

/* An aligned stack pointer is an unknown way below the CFA; this far, it meets no other slot. */
#define REALIGNED_FRAME (-(INT64_C(1) << 40))

static const struct strided any_number = { 0, 1 };

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static uint64_t distance(int64_t a, int64_t b)
{
	return a > b ? (uint64_t)a - b : (uint64_t)b - a;
}

static struct strided strided_of(uint64_t offset, uint64_t stride)
{
	return stride > INT32_MAX ? any_number : (struct strided){ offset, stride };
}

static struct strided strided_add(struct strided a, struct strided b)
{
	return strided_of((uint64_t)a.offset + b.offset, common_divisor(a.stride, b.stride));
}

/* The offset moves only with the stride, or a loop that counts down would never settle. */
static struct strided strided_meet(struct strided old, struct strided other)
{
	uint64_t stride = common_divisor(common_divisor(old.stride, other.stride),
					 distance(old.offset, other.offset));

	return stride == old.stride ? old : strided_of(MIN(old.offset, other.offset), stride);
}

static bool is_pointer(const struct value *value)
{
	return value->pointee || value->space != SPACE_NONE;
}

struct value value_of_type(struct type_table *table, uint32_t type)
{
	const struct type *described = type_get(table, type);
	struct value value = UNKNOWN_VALUE;

	if (described->kind == TYPE_POINTER)
		value.pointee = described->target;
	if (described->kind == TYPE_POINTER || described->kind == TYPE_SCALAR)
		value.declared = type;
	return value;
}

void value_name_unknown(struct value *value, uint32_t name)
{
	if (value->unknown || is_pointer(value) || !value->number.stride)
		return;
	value->unknown = name;
	value->factor = value->number.stride;
}

static struct value linear(uint64_t offset, int64_t factor, uint32_t unknown)
{
	uint64_t stride = distance(factor, 0);

	if (!stride || stride > INT32_MAX)
		return (struct value){ .number = strided_of(offset, stride) };
	return (struct value){ .number = { offset, stride }, .unknown = unknown, .factor = factor };
}

static bool is_constant(const struct value *value)
{
	return !is_pointer(value) && !value->number.stride;
}

struct value value_add(struct value a, struct value b)
{
	if (a.unknown ? a.unknown == b.unknown || is_constant(&b) : b.unknown && is_constant(&a))
		return linear((uint64_t)a.number.offset + b.number.offset,
			      (int64_t)a.factor + b.factor, a.unknown ?: b.unknown);

	/* A thread's base only moves an address, which is otherwise what it was. */
	bool is_a_first =
		a.pointee || (a.space != SPACE_NONE && a.space != SPACE_THREAD) || !is_pointer(&b);
	struct value sum = is_a_first ? a : b, other = is_a_first ? b : a;

	if (other.pointee || (other.space != SPACE_NONE && other.space != SPACE_THREAD))
		return UNKNOWN_VALUE;
	sum.space = sum.space ?: other.space;
	sum.number = strided_add(sum.number, other.number);
	if (sum.pointee)
		sum.within = strided_add(sum.within, other.number);
	sum.declared = VOID_TYPE;
	sum.unknown = sum.factor = 0;
	return sum;
}

struct value value_subtract(struct value a, struct value b)
{
	/* What is not known at all may be a pointer, and the difference a length. */
	if (is_pointer(&b) || (b.number.stride == 1 && (!b.unknown || a.unknown != b.unknown)))
		return UNKNOWN_VALUE;
	return value_add(a, value_multiply(b, -1));
}

struct value value_multiply(struct value value, int64_t factor)
{
	struct strided number = is_pointer(&value) ? any_number : value.number;

	if (factor == 1)
		return value;
	if (value.unknown)
		return linear((uint64_t)number.offset * factor, (uint64_t)value.factor * factor,
			      value.unknown);
	return (struct value){ .number = strided_of((uint64_t)number.offset * factor,
						    number.stride * distance(factor, 0)) };
}

struct value value_mask(struct value value, int64_t mask)
{
	if (value.space == SPACE_FRAME && mask < 0)
		return value_at(SPACE_FRAME, REALIGNED_FRAME);
	if (value.pointee && (mask | MAX_TAG_BITS) == -1 && !value.within.offset)
		return value;
	return (struct value){ .number = strided_of(0, (uint64_t)mask & -(uint64_t)mask) };
}

struct value value_narrow(struct value value)
{
	return is_pointer(&value) ? UNKNOWN_VALUE : value;
}

static bool strided_equals(struct strided a, struct strided b)
{
	return a.offset == b.offset && a.stride == b.stride;
}

bool value_equals(const struct value *a, const struct value *b)
{
	return a->pointee == b->pointee && a->declared == b->declared && a->space == b->space &&
	       a->unknown == b->unknown && a->factor == b->factor &&
	       strided_equals(a->number, b->number) && strided_equals(a->within, b->within);
}

static bool is_null(const struct value *value)
{
	return is_constant(value) && !value->number.offset;
}

/* Whether the object that `inner` points into is a part of the one that `outer` points into. */
static bool encloses(struct type_table *table, const struct value *outer, const struct value *inner)
{
	struct strided start = { (uint64_t)outer->within.offset - inner->within.offset,
				 outer->within.stride };

	return type_holds(table, outer->pointee, start, inner->pointee);
}

static void meet_pointees(struct type_table *table, const struct value *old,
			  const struct value *other, struct value *out)
{
	const struct value *kept = NULL;

	if (old->pointee && other->pointee && type_is_same(table, old->pointee, other->pointee)) {
		out->pointee = old->pointee;
		out->within = strided_meet(old->within, other->within);
		return;
	}
	if (is_null(old) || is_null(other))
		kept = is_null(old) ? other : old;
	else if (old->pointee && other->pointee)
		kept = encloses(table, other, old)   ? old
		       : encloses(table, old, other) ? other
						     : NULL;
	if (kept) {
		out->pointee = kept->pointee;
		out->within = kept->within;
	}
}

struct value value_meet(struct type_table *table, struct value old, struct value other)
{
	struct value met = UNKNOWN_VALUE;

	if (value_equals(&old, &other))
		return old;
	meet_pointees(table, &old, &other, &met);
	if (old.space == other.space) {
		met.space = old.space;
		met.number = strided_meet(old.number, other.number);
	}
	if (old.declared == other.declared)
		met.declared = old.declared;
	return met;
}

/* A pointer to T that is a whole number of them away from another is stepping through an array. */
static struct strided settle_same(const struct type *type, struct strided found,
				  struct strided stated)
{
	bool is_in_array = type->size && type->size <= INT32_MAX &&
			   !strided_equals(found, stated) &&
			   distance(found.offset, stated.offset) % type->size == 0;

	return is_in_array ? (struct strided){ stated.offset, type->size } : stated;
}

struct value value_refine(struct type_table *table, struct value value, struct value stated)
{
	value.declared = stated.declared ?: value.declared;
	if (!stated.pointee)
		return value;
	if (value.pointee == stated.pointee && strided_equals(value.within, stated.within))
		return value;

	const struct type *type = type_get(table, stated.pointee);
	if (value.pointee && type_is_same(table, value.pointee, stated.pointee)) {
		value.within = settle_same(type, value.within, stated.within);
		return value;
	}
	if (value.pointee && (type->kind == TYPE_OPAQUE || encloses(table, &value, &stated)))
		return value;

	/* A pointer to bytes says less than one to the struct that they are part of. */
	if (value.pointee && type->size == 1 && !value.within.offset && !value.within.stride &&
	    type_has_members(type_get(table, value.pointee)))
		return value;
	value.pointee = stated.pointee;
	value.within = stated.within;
	value.unknown = value.factor = 0;
	return value;
}
