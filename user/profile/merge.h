/*
 * Adds profiles to a first one. Events are matched by name, and objects by path and build id. The
 * recordings are laid end to end in time.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct merge {
	struct profile *into; /* not fit to read until the merge has ended */
	uint64_t end_ns;
};

struct merge merge_begin(struct profile *into);
void merge_add(struct merge *merge, const struct profile *from);

/* Fails if the sum goes past a limit; it is then fit only to be freed. */
int merge_end(const struct merge *merge, struct error *err);
