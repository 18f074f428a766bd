/*
 * Adds profiles to a first one, matching their rows by the keys in the schema: events by name,
 * objects by path and build id, and so on. One merge takes either separate recordings or the
 * segments of a single one.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct merge {
	struct profile *into; /* not fit to read until the merge has ended */
	uint64_t end_ns;
};

struct merge merge_begin(struct profile *into);

/* Adds another recording, which is laid after the others in time. */
void merge_add(struct merge *merge, const struct profile *from);

/*
 * Adds the next segment of the same recording. Its samples keep their times, and its duration and
 * losses are added. Its run, events and facts are the latest word on the whole, and replace those
 * before. The profile that is merged into may have been empty.
 */
void merge_add_segment(struct merge *merge, const struct profile *from);

/* Fails if the sum goes past a limit; it is then fit only to be freed. */
int merge_end(const struct merge *merge, struct error *err);
