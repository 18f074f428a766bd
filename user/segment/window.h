/*
 * The last seconds of a running recording as a profile of their own, with the source lines and
 * inlined frames that the recording itself gets only at its end. Its size, and the cost of bringing
 * it up to date, do not depend on how long the recording has run.
 */
#pragma once

#include "base/clock.h"
#include "segment/builder.h"

#define WINDOW_MAX_SPAN_NS (60 * NS_PER_SECOND)

struct window;

/* `recording` is the builder's profile. Both must outlive the window. */
struct window *window_new(const struct builder *builder, const struct profile *recording);
void window_free(struct window *window);

/* Copies the recording's new samples. Call after builder_set_info(), before they leave memory. */
void window_collect(struct window *window);

/*
 * Makes the window's profile hold what was collected in about the last `span_ns`. Its stacks,
 * threads and accesses get new ids; its strings stay in place. Not after builder_finish().
 */
void window_update(struct window *window, uint64_t span_ns);

/* Owned by the window, and changed only by window_update(). Code and types may be added to it. */
struct profile *window_profile(const struct window *window);
