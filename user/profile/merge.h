/*
 * Adds one profile to another. Events are matched by name, and objects by path and build id. The
 * recordings are laid end to end in time.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Fails if the sum goes past a limit; `into` is then fit only to be freed. */
int profile_merge(struct profile *into, const struct profile *from, struct error *err);
