/* Finds the binaries of a profile's objects again, where they are still what was recorded. */
#pragma once

#include "binary/object_set.h"
#include "profile/profile.h"

struct reopener;

/* The profile and what `search` points to must outlive the reopener. */
struct reopener *reopener_new(const struct profile *profile, const struct object_search *search);
void reopener_free(struct reopener *reopener);
DEFINE_AUTO(reopener)

/*
 * The binary behind a row of the profile's objects, owned by the reopener. NULL unless its build id
 * matches or, for a file that has none, its modification time.
 */
struct object *reopener_get(struct reopener *reopener, uint32_t object);
