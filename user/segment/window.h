/*
 * The last seconds of a running recording as a profile of their own. It keeps the recording's
 * latest short segments, and merges those that a span asks for. Its size, and the cost of bringing
 * it up to date, do not depend on how long the recording has run.
 */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

#define WINDOW_MAX_SPAN_NS (60 * NS_PER_SECOND)

struct window;

struct window *window_new(void);
void window_free(struct window *window);
DEFINE_AUTO(window)

/* Takes over the profile of the next closed segment, and drops those that no span can reach. */
void window_add(struct window *window, struct profile *segment);

/* Makes the window's profile hold about the last `span_ns`. Any of its ids may change. */
void window_update(struct window *window, uint64_t span_ns);

/* Owned by the window, and changed only by window_update(). Code and types may be added to it. */
struct profile *window_profile(const struct window *window);
