/* perf_event_open(2): what all of our events have in common, and what its refusals mean. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* The fields by which every record in a ring, whatever its event, is placed. */
#define RECORD_ID_FIELDS                                                                           \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

enum {
	EVERY_TASK = -1,
	EVERY_CPU = -1,
};

/* The start of any event's attributes. It is disabled. */
struct perf_event_attr event_common_attr(void);

/* The descriptor is closed on exec. */
int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* Says what errno means after event_open(), and what to do about it. Returns -1. */
int event_open_error(const char *name, struct error *err);

/* Whether the kernel accepts a disabled event, which samples nothing. If not, errno says why. */
typedef bool event_probe_fn(const struct perf_event_attr *attr);
event_probe_fn event_is_accepted_on_a_task, event_is_accepted_on_a_cpu;

/* The highest frequency that an event may have. The kernel lowers it when samples take long. */
uint64_t event_max_rate_hz(void);
