/*
 * Checks all that views take for granted: ids, ranges and enums lie within bounds, chains end and
 * are not too deep, code is in order, and totals fit in 63 bits.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

int profile_validate(const struct profile *profile, struct error *err);
