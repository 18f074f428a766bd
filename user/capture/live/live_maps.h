/* Makes the events that describe a running process: from /proc, and from the kernel's records. */
#pragma once

#include "binary/object_set.h"
#include "capture/perf_record.h"

/*
 * Appends to the growable array `*events` the names of the process's threads and its executable
 * mappings, as they are now.
 */
void live_maps_describe(struct object_set *objects, pid_t pid, struct event **events);

/*
 * Makes `event`, whose task and time are set, the EVENT_MAP for an executable mapping. `link` is as
 * in struct live_file.
 */
void live_maps_follow(struct object_set *objects, const struct perf_mmap *mmap, const char *link,
		      struct event *event);
