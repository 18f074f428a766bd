/*
 * The ring on each CPU to which all of a recording's perf events there write, and the copying of
 * their records to the drain. A ring outlives the events that write to it. Once the drain has
 * started, only its thread may call these, except for event_rings_attr().
 */
#pragma once

#include <linux/perf_event.h>

#include "capture/live/drain.h"

enum {
	MIN_EVENT_RING_BYTES = 512 << 10 /* what kernel.perf_event_mlock_kb grants for each CPU */
};

/* Runs on the drain's thread, to discard other processes' records unread. */
typedef bool process_filter_fn(const void *context, pid_t pid);

/* Where records go. All of it is borrowed. */
struct record_outlet {
	struct drain *drain;
	uint32_t tag;
	process_filter_fn *is_followed;
	const void *filter_context;
};

struct event_rings;

/* Borrows the attributes of the sampling events, and those of the events that track. */
struct event_rings *event_rings_new(const struct record_outlet *outlet, size_t ring_bytes,
				    const struct perf_event_attr *sampling,
				    const struct perf_event_attr *tracker);
void event_rings_free(struct event_rings *rings);

/* Makes an event write to its CPU's ring. `index` says which of the sampling events it is. */
int event_rings_add_tracker(struct event_rings *rings, int fd, int cpu, struct error *err);
int event_rings_add_sampler(struct event_rings *rings, int fd, int cpu, uint16_t index,
			    struct error *err);

/* Queues copies of the records in the rings. */
void event_rings_read(struct event_rings *rings);

/* Queues a record of a loss with a count of 0, to say that some CPU went untracked until now. */
void event_rings_report_gap(struct event_rings *rings);

/* The attributes by which to decode a queued record; for a sample, its event's index too. */
const struct perf_event_attr *event_rings_attr(const struct event_rings *rings,
					       const struct perf_event_header *header,
					       uint16_t *index);

/* Whether a followed process has left a record on the CPU. */
bool event_rings_saw_target(const struct event_rings *rings, int cpu);

/* How long the kernel has held back events that fired too often. */
uint64_t event_rings_throttled_ns(const struct event_rings *rings);
