/* Turns the events that the user asked for into attributes that this machine has accepted. */
#pragma once

#include <linux/perf_event.h>

#include "capture/live/recorder.h"

/* The fields by which every record in a ring, whatever its event, is placed. */
#define RECORD_ID_FIELDS                                                                           \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/*
 * Appends to the growable array `*attrs` and to info->events, in step. info->method says whether
 * the samples are for BPF. Events start disabled. Also chooses info->branch_source.
 */
int event_plan_make(const struct record_config *config, struct capture_info *info,
		    struct perf_event_attr **attrs, struct error *err);

/* An event that samples nothing, and reports mappings, names, forks and exits. */
struct perf_event_attr event_plan_tracker(const struct perf_event_attr *sampled);

/* perf_event_open(2), with the descriptor closed on exec. */
int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* Says what errno means after event_open(), and what to do about it. Returns -1. */
int event_open_error(const char *name, struct error *err);
