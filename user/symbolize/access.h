/*
 * Gives samples their data accesses. While a profile is built, a log keeps in memory what registers
 * and data addresses say, and each sample gets a blank row. That is filled in at the end, or before
 * an object that it needs is closed. Without such a log, rows are made later from the sampled
 * addresses alone.
 */
#pragma once

#include "capture/resolver.h"
#include "profile/profile.h"

struct access_log;

/* The profile must outlive the log. */
struct access_log *access_log_new(struct profile *profile);
void access_log_free(struct access_log *log);

/* Reads no debug information. Returns the sample's row in accesses; `location` is its leaf's. */
uint32_t access_log_add(struct access_log *log, const struct resolved_sample *sample,
			uint32_t location);

/* Fills in the rows that need an object, and forgets it. The profile's events must be known. */
void access_log_settle(struct access_log *log, const struct object *object);

/* Likewise for all the rest. No sample may follow. */
void access_log_resolve(struct access_log *log);

/*
 * Resolves the samples that have no access, or that lacked a binary or its debug information, from
 * the binaries on disk that are still what was recorded.
 */
void access_fetch(struct profile *profile, const struct object_search *search);

/*
 * The same, but first from binaries that are open already: one, or NULL, for each of the profile's
 * objects. With a NULL search, from those alone.
 */
void access_fetch_from(struct profile *profile, struct object *const *binaries,
		       const struct object_search *search);

/* Whether its instruction's object must have had any. A global may be found by its address. */
static inline bool access_shows_debug_info(const struct access *access)
{
	if (access->outcome == DATA_RESOLVED)
		return access->region != REGION_GLOBAL;
	return access->outcome > DATA_NO_DEBUG_INFO && access->outcome < DATA_SEVERAL;
}
