/*
 * Copies functions' machine code into a profile, with their lines, targets and source hashes.
 *
 * A recording saves the code that is worth its bytes. Binaries that are about to be closed are
 * offered to its saver one at a time, and the rest together at the end. A view that needs more
 * fetches it later, from binaries that are still at hand.
 */
#pragma once

#include "binary/object_set.h"
#include "profile/profile.h"

/* What one sample adds to the heat of its location. Each end of a branch record adds 1. */
enum {
	SAMPLE_HEAT = 32
};

struct hot_location {
	struct object *binary;
	uint64_t heat;
	uint32_t location;
};

struct code_saver;

struct code_saver *code_saver_new(struct profile *profile);
void code_saver_free(struct code_saver *saver);
DEFINE_AUTO(code_saver)

/* Saves some of the functions around a growable array of locations. None is saved twice. */
void code_saver_offer(struct code_saver *saver, const struct hot_location *locations);

/* The profile's table of code must be sorted, so it gets its rows only now. */
void code_saver_finish(struct code_saver *saver);

/*
 * Adds code that the profile lacks, from binaries on disk that are still what was recorded: that of
 * each function whose name contains `name`, or that such a function was inlined into. With a NULL
 * name, that of the functions that have samples or branch records, hottest first.
 */
void code_fetch(struct profile *profile, const struct object_search *search, const char *name);

/*
 * The same, but first from binaries that are open already: one, or NULL, for each of the profile's
 * objects. With a NULL search, from those alone.
 */
void code_fetch_from(struct profile *profile, struct object *const *binaries,
		     const struct object_search *search, const char *name);

/* Gives the saved code of some objects the names and lines that their binaries know by now. */
void code_describe_again(struct profile *profile, struct object *const *binaries);
