/* Decodes branch records: live hardware ones, emulated ones and those of perf.data alike. */
#pragma once

#include "capture/placement.h"

/*
 * Writes the sample's records oldest first, leaving out empty and wrong-path ones, and returns
 * their number. `out` has room for all of the raw ones.
 */
uint32_t branch_decode(const struct raw_sample *sample, struct placement *placement,
		       struct resolved_branch *out);
