/*
 * Timers and counters: the events that perf_event_open() samples at a rate or a period. What a PMU
 * accepts differs by maker, model and kernel, so each event is tried until it fits.
 */
#pragma once

#include "capture/events/event_open.h"
#include "capture/events/event_plan.h"

/* How to try an event. */
struct event_probes {
	event_probe_fn *as_planned; /* on a task or a CPU, whichever it will be opened on */
	event_probe_fn *on_a_cpu;   /* only to explain a refusal */
};

/* Adds the event to the plan. */
int counter_event_plan(struct event_plan *plan, const char *spec, struct error *err);
int counter_event_plan_with(struct event_plan *plan, const char *spec,
			    const struct event_probes *probes, struct error *err);
