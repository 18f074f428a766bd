/*
 * The open perf events of a recording: those that sample, those that track mappings and tasks, and
 * the ring on each CPU to which both kinds write.
 */
#pragma once

#include <linux/perf_event.h>

#include "capture/live/drain.h"
#include "capture/live/target.h"

/* Runs on the drain's thread, to discard other processes' records unread. */
typedef bool process_filter_fn(const void *context, pid_t pid);

struct perf_events_config {
	const struct target *target;
	const struct perf_event_attr *attrs; /* growable array, from event_plan_make() */
	const struct event_info *names;	     /* in step with attrs */
	int program_fd;			     /* the BPF program for samples, or -1 */
	bool per_task;
	process_filter_fn *is_followed;
	const void *filter_context;
};

struct perf_events;

/* Tracking starts at once. */
int perf_events_open(const struct perf_events_config *config, struct perf_events **out,
		     struct error *err);
void perf_events_free(struct perf_events *events);

void perf_events_set_sampling(struct perf_events *events, bool is_on);
void perf_events_watch(const struct perf_events *events, struct drain *drain);

/* Queues copies of the records in the rings, under `tag`. */
void perf_events_read(struct perf_events *events, struct drain *drain, uint32_t tag);

/* The attributes by which to decode a record; for a sample, its event's index too. */
const struct perf_event_attr *perf_events_attr(const struct perf_events *events,
					       const struct perf_event_header *header,
					       uint16_t *index);

/* Once the drain has stopped: how long the kernel held back events that fired too often. */
uint64_t perf_events_throttled_ns(const struct perf_events *events);
