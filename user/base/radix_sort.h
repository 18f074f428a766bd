/* Sorting in linear time, for the tables of a large binary, where qsort() would dominate. */
#pragma once

#include "base/memory.h"

/* Sorts records of `size` bytes by the uint64_t that each starts with. Equal ones keep their order.
 */
void radix_sort(void *records, size_t count, size_t size);
