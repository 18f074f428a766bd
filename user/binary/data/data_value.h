/*
 * What is known of a register's value. It is seen in two ways, either of which may say nothing: as
 * a number, perhaps counted from some base; and as a pointer to some offset in a type.
 */
#pragma once

#include "binary/data/type_path.h"
#include "binary/data/type_source.h"

struct value {
	struct strided number;
	struct strided within; /* the pointee */
	uint32_t pointee;      /* VOID_TYPE if it is not known to be a pointer */
	uint32_t declared; /* the type of a variable or member that it is the value of, or void */
	enum space space;  /* of the number */

	/* Unless the first is 0, the number is its offset plus `factor` times a named unknown. */
	uint32_t unknown;
	int32_t factor;
};

#define UNKNOWN_VALUE ((struct value){ .number.stride = 1 })

static inline struct value value_at(enum space space, int64_t offset)
{
	return (struct value){ .number.offset = offset, .space = space };
}

static inline bool value_is_exact(const struct value *value, enum space space)
{
	return value->space == space && !value->number.stride;
}

/* Of a scalar or pointer of that type. */
struct value value_of_type(struct type_table *table, uint32_t type);

/* Names the unknown in a plain number, so that x + 2x is later seen to be a multiple of 3. */
void value_name_unknown(struct value *value, uint32_t name);

struct value value_add(struct value a, struct value b);
struct value value_subtract(struct value a, struct value b);
struct value value_multiply(struct value value, int64_t factor);
struct value value_mask(struct value value, int64_t mask);

/* What is left in a register too short for a pointer. */
struct value value_narrow(struct value value);

bool value_equals(const struct value *a, const struct value *b);

/* What holds whichever of the two it is. Repeating this with the result as `old` soon settles. */
struct value value_meet(struct type_table *table, struct value old, struct value other);

/* Adds what debug information says of the value, keeping the wider view of an object. */
struct value value_refine(struct type_table *table, struct value value, struct value stated);
