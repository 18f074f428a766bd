/* Makes the events that describe a running process: from /proc, and from the kernel's records. */
#pragma once

#include "binary/object_set.h"
#include "capture/perf_record.h"

typedef void event_fn(void *context, const struct event *event);

/* Yields the names of the process's threads and its executable mappings, as they are now. */
void live_maps_describe(struct object_set *objects, pid_t pid, event_fn *yield, void *context);

/* Makes `event`, whose task and time are set, the EVENT_MAP for an executable mapping. */
void live_maps_follow(struct object_set *objects, const struct perf_mmap *mmap,
		      struct event *event);
