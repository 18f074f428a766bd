/* Sorting rows whose order depends on a profile or some other context. */
#pragma once

#include "base/array.h"

/* qsort_r() for an array that may be empty. */
#define array_sort_with(array, compare, context)                                                   \
	((array) ? qsort_r(array, arrlenu(array), sizeof(*(array)), compare, (void *)(context))    \
		 : (void)0)
