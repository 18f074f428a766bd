/* The samples of one event that pass the filters. Every view starts from one. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Unset members let everything through. Lists are comma-separated. */
struct filter {
	const char *event; /* by default, the first that has samples and is not off-CPU time */
	const char *comms, *tids;
	const char *objects;	    /* names or paths, of the sampled instruction's object */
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
	uint64_t unfiltered_samples; /* of this event */
	struct selection *off_cpu;   /* blocked time under the same filters; NULL if not recorded */
};

/* Whether the filter is well formed, whatever the profile. */
int filter_check(const struct filter *filter, struct error *err);

/* A profile without samples gives an empty selection, not an error. */
int selection_new(const struct profile *profile, const struct filter *filter,
		  struct selection **out, struct error *err);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection)

/* The samples of any event that pass the selection's filters: a growable array, to be freed. */
uint32_t *selection_of_all_events(const struct selection *selection);

/* In a profile that has no events, one without a name. */
const struct profile_event *selection_event(const struct selection *selection);

static inline bool selection_is_off_cpu(const struct selection *selection)
{
	return selection_event(selection)->flags & EVENT_OFF_CPU;
}

static inline void weight_merge(struct weight *weight, struct weight more)
{
	weight->samples += more.samples;
	weight->period += more.period;
}

static inline void weight_remove(struct weight *weight, struct weight part)
{
	weight->samples -= part.samples;
	weight->period -= part.period;
}

/* For sorting heaviest first. */
static inline int weight_compare(struct weight a, struct weight b)
{
	return COMPARE(b.period, a.period) ?: COMPARE(b.samples, a.samples);
}

static inline void weight_add(struct weight *weight, const struct sample *sample)
{
	weight->samples += sample->count;
	weight->period += sample->period;
}

static inline double selection_percent(const struct selection *selection, uint64_t period)
{
	return selection->total.period ? 100.0 * period / selection->total.period : 0;
}
