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

static inline void array_cleanup(void *owner)
{
	char *array = *(void **)owner; /* only void * may alias any other pointer */

	arrfree(array);
}
