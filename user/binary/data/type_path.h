/* Finds what lies at an offset in a type, through nested members, bases, unions and arrays. */
#pragma once

#include "binary/data/type_table.h"

/* The numbers `offset + k * stride`, for any k: one number if the stride is 0, all if it is 1. */
struct strided {
	int64_t offset;
	uint32_t stride;
};

/* Where an access falls. */
struct type_spot {
	uint32_t type;	 /* the outermost that is no array */
	uint32_t offset; /* in it; of the first element, if an array is long or `at` strides */
	uint32_t leaf; /* the scalar or pointer that the access covers exactly, if only one does */
};

/* In a variable of the type. False if there is no member there, or the stride fits no array. */
bool type_find_in_object(struct type_table *table, uint32_t type, struct strided at, unsigned size,
			 struct type_spot *out);

/* The same from a pointer to the type, which may point into an array of them. */
bool type_find_from_pointer(struct type_table *table, uint32_t type, struct strided at,
			    unsigned size, struct type_spot *out);

/* Whether an `inner` starts at that place in an `outer`. */
bool type_holds(struct type_table *table, uint32_t outer, struct strided at, uint32_t inner);

/*
 * "stats.balance", "slots[].key", or "value.{i|p}" where members of a union, or bit-fields, share
 * the place. To be freed; NULL if the type has no members.
 */
char *type_field_name(struct type_table *table, uint32_t type, uint32_t offset);
