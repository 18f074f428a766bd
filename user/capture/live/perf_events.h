/*
 * The open perf events of a recording: those that sample, those that track mappings and tasks, and
 * the ring on each CPU to which both kinds write.
 *
 * An event either watches a whole CPU or follows a task there. The first kind interrupts whatever
 * runs, so it is opened only where the target may be, and it dies when its CPU goes offline. Both
 * of those can change, so the CPUs are checked a few times a second. The second kind costs nothing
 * where its task does not run, outlives an offline spell, and cannot be given later to children
 * that would have inherited it. So it is opened at the start on every CPU, even an offline one.
 */
#pragma once

#include "capture/live/drain.h"
#include "capture/live/event_plan.h"

enum {
	CPU_CHECK_MS = 200
};

/* Runs on the drain's thread, to discard other processes' records unread. */
typedef bool process_filter_fn(const void *context, pid_t pid);

/* All of it is borrowed. */
struct perf_events_config {
	const struct target *target;
	const struct event_plan *plan;
	struct drain *drain; /* is told of each ring */
	int program_fd;	     /* the BPF program for samples, or -1 */
	process_filter_fn *is_followed;
	const void *filter_context;
};

struct perf_events;

/* Tracking starts at once. */
int perf_events_open(const struct perf_events_config *config, struct perf_events **out,
		     struct error *err);
void perf_events_free(struct perf_events *events);

void perf_events_set_sampling(struct perf_events *events, bool is_on);

/* What was missed on CPUs before their events were opened. */
struct cpu_news {
	bool has_missed_samples, has_missed_records;
};

/* Opens events on the CPUs that have come into use. Cheap enough to call at every poll. */
int perf_events_follow_cpus(struct perf_events *events, struct cpu_news *news, struct error *err);

/* Queues copies of the records in the rings, under `tag`. */
void perf_events_read(struct perf_events *events, struct drain *drain, uint32_t tag);

/* The attributes by which to decode a record; for a sample, its event's index too. */
const struct perf_event_attr *perf_events_attr(const struct perf_events *events,
					       const struct perf_event_header *header,
					       uint16_t *index);

/* Once the drain has stopped: how long the kernel held back events that fired too often. */
uint64_t perf_events_throttled_ns(const struct perf_events *events);
