/* Growable arrays: stb_ds's arrput(), arrlenu(), arrfree() and the rest. NULL is an empty array. */
#pragma once

#include "base/memory.h"

#define STBDS_REALLOC(context, memory, size) xrealloc(memory, size)
#define STBDS_FREE(context, memory) free(memory)
#include <stb/stb_ds.h>

#define AUTO_ARRAY __attribute__((cleanup(array_cleanup)))

#define arrclear(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)

#define array_for_each(item, array)                                                                \
	for (__auto_type item = (array); item && item < (array) + arrlenu(array); item++)

/* qsort() for an array that may be empty. */
#define array_sort(array, compare)                                                                 \
	((array) ? qsort(array, arrlenu(array), sizeof(*(array)), compare) : (void)0)

/* qsort_r() for an array that may be empty. */
#define array_sort_with(array, compare, context)                                                   \
	((array) ? qsort_r(array, arrlenu(array), sizeof(*(array)), compare, (void *)(context))    \
		 : (void)0)

/*
 * How many of `count` items meet `condition`, an expression in the variable `index`. Those that do
 * must all come first.
 */
#define bisect(index, count, condition)                                                            \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		for (size_t high_ = (count); low_ < high_;) {                                      \
			size_t index = low_ + (high_ - low_) / 2;                                  \
			if (condition)                                                             \
				low_ = index + 1;                                                  \
			else                                                                       \
				high_ = index;                                                     \
		}                                                                                  \
		low_;                                                                              \
	})

static inline int compare_uint64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline void array_cleanup(void *owner)
{
	char *array = *(void **)owner; /* only void * may alias any other pointer */

	arrfree(array);
}
