/* Copies functions' machine code into a profile, with their lines, targets and source hashes. */
#pragma once

#include "binary/object_set.h"
#include "profile/profile.h"

/* What one sample adds to the heat of its location. Each end of a branch record adds 1. */
enum {
	SAMPLE_HEAT = 32
};

/*
 * Keeps what is worth its bytes in a saved profile. `binaries` has an entry, which may be NULL, for
 * each of the profile's objects, and `heat` has one for each of its locations.
 */
void code_save_hot(struct profile *profile, struct object *const *binaries, const uint64_t *heat);

/*
 * Adds code that the profile lacks, from binaries on disk that are still what was recorded: that of
 * each function whose name contains `name`, or that such a function was inlined into. With a NULL
 * name, that of the functions that have samples or branch records, hottest first.
 */
void code_fetch(struct profile *profile, const struct object_search *search, const char *name);

/* The same from binaries that are open already: one, or NULL, for each of the profile's objects. */
void code_fetch_from(struct profile *profile, struct object *const *binaries, const char *name);
