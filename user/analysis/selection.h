/* The samples of one event that pass the filters. Every view starts from one. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Unset members let everything through. Lists are comma-separated. */
struct filter {
	const char *event; /* by default, the first that has samples and is not off-CPU time */
	const char *comms, *tids, *objects;
	const char *focus, *ignore; /* regular expressions for any function on the stack */
	uint64_t from_ns, to_ns;    /* to_ns 0: to the end */
};

struct weight {
	uint64_t samples;
	uint64_t period;
};

struct selection {
	const struct profile *profile;
	struct filter filter;
	uint32_t event;
	uint32_t *samples; /* growable array of indices in the profile's samples */
	struct weight total;
};

/* A profile without samples gives an empty selection, not an error. */
int selection_new(const struct profile *profile, const struct filter *filter,
		  struct selection **out, struct error *err);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection)

static inline void weight_add(struct weight *weight, const struct sample *sample)
{
	weight->samples += sample->count;
	weight->period += sample->period;
}

static inline double selection_percent(const struct selection *selection, uint64_t period)
{
	return selection->total.period ? 100.0 * period / selection->total.period : 0;
}
