/*
 * Turns the events that the user named into a plan that this machine has accepted. Each kind of
 * event is a row in a table of sources, which says how its names are recognised, how it is
 * planned, and what it needs.
 */
#pragma once

#include <linux/perf_event.h>

#include "capture/live/target.h"

struct event_plan {
	const struct record_config *config;
	struct capture_info *info; /* gains the events, their source of branch records, and notes */
	bool is_per_task;	   /* perf events follow threads, in place of watching CPUs */

	/* A growable array, owned: the first of the info's events, which are perf events. */
	struct perf_event_attr *attrs;
};

/* The first of the named events that only BPF can record, or NULL. */
const char *event_plan_need_for_bpf(const struct record_config *config);

/* Plans for info->method. The plan is to be cleared even after a failure. */
int event_plan_make(const struct record_config *config, const struct target *target,
		    struct capture_info *info, struct event_plan *plan, struct error *err);
void event_plan_clear(struct event_plan *plan);
