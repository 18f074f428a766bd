/*
 * A segment turns the samples of one stretch of a recording into a profile. It owns that profile's
 * strings, stacks and samples, and none of the objects that the samples name. Closing it gives a
 * profile that stands alone, while the engine goes on and the next segment fills:
 *
 *	for each sample: segment_add()
 *	before an object is closed: segment_settle()
 *	to read or save what it holds so far: segment_describe(), segment_profile()
 *	when it is full, and at the end: segment_close()
 *
 * A segment's duration and losses are its own, while the times of its samples count from the start
 * of the recording. merge_add_segment() puts segments together again.
 */
#pragma once

#include "capture/info.h"
#include "capture/resolver.h"
#include "profile/profile.h"
#include "segment/settings.h"

struct segment;

/* The first segment of a recording. What the settings point to must outlive it. */
struct segment *segment_new(const struct segment_settings *settings);
void segment_free(struct segment *segment);
DEFINE_AUTO(segment)

/* A new address is named from symbol tables alone, which is quick. */
void segment_add(struct segment *segment, const struct resolved_sample *resolved);

/* Brings the run, events, losses and facts up to date. The profile is then fit to read. */
void segment_describe(struct segment *segment, const struct capture_info *info);

/* Owned by the segment. Its samples and branch records may be taken out once they are saved. */
struct profile *segment_profile(const struct segment *segment);

/*
 * Takes from an object all that the samples so far need, and forgets it. Data types depend on the
 * events, so for those the recording must have been described once.
 */
void segment_settle(struct segment *segment, struct object *object);

bool segment_is_full(const struct segment *segment);

/*
 * Describes the segment, settles every object that it knows, and gives up its profile, which is to
 * be freed. From then on `segment` stands for the next one, which begins where this one ended.
 */
struct profile *segment_close(struct segment *segment, const struct capture_info *info);

/* The samples of the whole recording so far, in this segment and in those before it. */
uint64_t segment_total_samples(const struct segment *segment);
