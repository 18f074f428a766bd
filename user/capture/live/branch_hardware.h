/* Makes an event carry the CPU's own branch records, by trying what each kind of CPU accepts. */
#pragma once

#include <linux/perf_event.h>

#include "capture/live/recorder.h"

enum branch_hardware {
	BRANCH_HARDWARE_NONE,
	BRANCH_HARDWARE_SAME_EVENT, /* Intel LBR and AMD LBRv2 go with any hardware event */
	BRANCH_HARDWARE_OWN_EVENT,  /* AMD BRS: the event has been replaced */
};

typedef bool event_probe_fn(const struct perf_event_attr *attr);

/* Leaves `attr` as it was if the result is BRANCH_HARDWARE_NONE. */
enum branch_hardware branch_hardware_choose(const struct record_config *config,
					    event_probe_fn *is_accepted,
					    struct perf_event_attr *attr);
