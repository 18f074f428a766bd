/*
 * Gives a profile a hash of each line of the source files that its saved code came from, so that a
 * view can later tell which lines have been edited. A file is hashed only if it is known to be what
 * every binary that uses it was built from.
 */
#pragma once

#include "binary/object.h"
#include "profile/profile.h"

struct source_hashes;

/* The files that the profile has already are left as they are. */
struct source_hashes *source_hashes_new(struct profile *profile);
void source_hashes_free(struct source_hashes *hashes);

/* Notes the files of a frame and of its callers. The binary must stay open until they are taken. */
void source_hashes_want(struct source_hashes *hashes, struct object *binary, uint32_t frame);

/* Reads the files that have been noted since the last call. */
void source_hashes_take(struct source_hashes *hashes);
