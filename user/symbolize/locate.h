/* Turns what a binary says of itself and of an address into rows of a profile. */
#pragma once

#include "binary/object_set.h"
#include "profile/profile.h"

/* An address, as far as symbols describe it. */
struct place {
	uint64_t addr;
	struct function function;
	uint32_t symbol_offset; /* NO_ID if not known */
};

struct profile_object locate_object(struct profile *profile, struct object *binary);

/* For each of the profile's objects, its binary if the set can read that, or NULL. To be freed. */
struct object **locate_open_binaries(struct profile *profile, const struct object_set *set);

/* `object` is the binary's row in the profile. */
struct place locate_symbol(struct profile *profile, uint32_t object, struct object *binary,
			   uint64_t addr);

/* Adds the frames of a place, given those that object_source() found there, if any. */
struct location locate_frames(struct profile *profile, const struct place *place,
			      const struct source_frame *frames, size_t depth);

/*
 * Looks a location up afresh, with its lines and inlined calls. What the binary cannot tell stays
 * as it was, so a name never turns back into an address.
 */
void locate_again(struct profile *profile, uint32_t location, struct object *binary);
