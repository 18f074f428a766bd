/* How every view names a profile's functions, and puts them in order. */
#pragma once

#include "profile/profile.h"

/* In place of a function: the parent of all stacks that did not reach their root. */
#define FUNCTION_INCOMPLETE (NO_ID - 1)

/* These accept FUNCTION_INCOMPLETE, which has the name "[incomplete]" and an empty object name. */
const char *function_name(const struct profile *profile, uint32_t function);
const char *function_object_name(const struct profile *profile, uint32_t function);
bool function_is_kernel(const struct profile *profile, uint32_t function);

/* By name, then by object: what breaks ties of weight. */
int function_compare(const struct profile *profile, uint32_t a, uint32_t b);
