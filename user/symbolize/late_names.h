/*
 * Names that come too late for the segment that wanted them. Debug files are downloaded only once
 * the recording has ended, and a JIT compiler may write its perf map only as it exits. So segments
 * note here what they lacked, and at the end the whole recording is looked up again, if that can
 * help:
 *
 *	as each object is settled: late_names_note()
 *	before one is closed: late_names_keep()
 *	at the end: if late_names_gather(), then late_names_apply()
 */
#pragma once

#include "base/error.h"
#include "binary/object_set.h"
#include "profile/profile.h"

struct late_names;

/* The set must outlive the result, and holds every object that names will come from. */
struct late_names *late_names_new(struct object_set *objects);
void late_names_free(struct late_names *late);

/* `locations` is a growable array of the profile's, which the binary has just named. */
void late_names_note(struct late_names *late, struct object *binary, const struct profile *profile,
		     const uint32_t *locations);

/* If the object has gained names that were lacking, takes it over. Else it must be closed. */
bool late_names_keep(struct late_names *late, struct object *object);

/* Asks the servers for debug files. Returns whether there is anything to apply. */
bool late_names_gather(struct late_names *late);

/* Replaces the profile of the whole recording with a better one, or on failure with NULL. */
int late_names_apply(const struct late_names *late, struct profile **whole, struct error *err);
