/*
 * The open perf events of a recording: those that sample, and those that track mappings and tasks.
 *
 * An event either watches a whole CPU or follows a task there. The first kind interrupts whatever
 * runs, so it is opened only where the target may be, and it dies when its CPU goes offline. Both
 * of those can change, so the CPUs are checked a few times a second. The second kind costs nothing
 * where its task does not run, outlives an offline spell, and cannot be given later to children
 * that would have inherited it. So it is opened at the start on every CPU, even an offline one.
 */
#pragma once

#include "capture/events/event_plan.h"
#include "capture/events/event_rings.h"

/* All of it is borrowed. */
struct perf_events_config {
	const struct target *target;
	const struct event_plan *plan;
	int program_fd; /* the BPF program for samples, or -1 */
	struct record_outlet outlet;
};

struct perf_events;

/* Tracking starts at once. */
int perf_events_open(const struct perf_events_config *config, struct perf_events **out,
		     struct error *err);
void perf_events_free(struct perf_events *events);

void perf_events_set_sampling(struct perf_events *events, bool is_on);

/*
 * Queues the records in the rings, and opens events on CPUs that have come into use. It is for the
 * drain's thread, which nothing holds up.
 */
void perf_events_read(struct perf_events *events);

const struct event_rings *perf_events_rings(const struct perf_events *events);

/* Once the drain has stopped: adds the losses and notes that throttling and late CPUs call for. */
void perf_events_describe(const struct perf_events *events, struct capture_info *info);
