/*
 * Tells change from noise, given only counts: see "Method" in docs/diff.md. An interval allows for
 * sampling error, for the number of functions tested, and for drift in the machine's speed.
 */
#pragma once

#include "base/array.h"

enum verdict {
	VERDICT_UNSURE,
	VERDICT_SAME,
	VERDICT_SLOWER,
	VERDICT_FASTER,
	VERDICT_NEW,
	VERDICT_GONE,
};

struct change {
	double low, high; /* bounds on the ratio of new to old; 0 and infinity if there are none */
	enum verdict verdict;
	uint32_t runs_needed; /* on each side, to settle `unsure`; 0 if no likely number would */
};

const char *verdict_name(enum verdict verdict);
