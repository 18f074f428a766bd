/* Makes an event carry the CPU's own branch records, by trying what each kind of CPU accepts. */
#pragma once

#include "capture/events/event_open.h"
#include "capture/live/recorder.h"

enum branch_hardware {
	BRANCH_HARDWARE_NONE,
	BRANCH_HARDWARE_SAME_EVENT, /* the records go with the event that was asked for */
	BRANCH_HARDWARE_OWN_EVENT,  /* they go with only one event, which has replaced it */
};

/* Leaves `attr` as it was if the result is BRANCH_HARDWARE_NONE. */
enum branch_hardware branch_hardware_choose(const struct record_config *config,
					    event_probe_fn *is_accepted,
					    struct perf_event_attr *attr);
