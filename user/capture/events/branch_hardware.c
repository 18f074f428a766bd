#include "capture/events/branch_hardware.h"

#include "base/array.h"
#include "binary/arch.h"

enum {
	/* About a thousand samples a second, and prime, so as not to keep step with a loop. */
	OWN_EVENT_DEFAULT_PERIOD = 1000003,
};

/* With no privilege level named, the kernel records branches at the levels of the event. */
static bool try_filter(struct perf_event_attr candidate, uint64_t filter,
		       event_probe_fn *is_accepted, struct perf_event_attr *out)
{
	candidate.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	candidate.branch_sample_type = filter;
	if (!is_accepted(&candidate))
		return false;
	*out = candidate;
	return true;
}

/* Hardware that samples branches with an event of its own takes only a fixed period. */
static struct perf_event_attr own_event(struct perf_event_attr attr, uint64_t period)
{
	attr.type = PERF_TYPE_RAW;
	attr.config = arch_host()->branch_sampling_event;
	attr.freq = false;
	attr.sample_period = period ?: OWN_EVENT_DEFAULT_PERIOD;
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	return attr;
}

enum branch_hardware branch_hardware_choose(const struct record_config *config,
					    event_probe_fn *is_accepted,
					    struct perf_event_attr *attr)
{
	const uint64_t any = PERF_SAMPLE_BRANCH_ANY;
	bool is_asked_for = config->branch_interval == 1;

	/* To find types the kernel may decode every branch, even for samples without records. */
	if (is_asked_for &&
	    try_filter(*attr, any | PERF_SAMPLE_BRANCH_TYPE_SAVE, is_accepted, attr))
		return BRANCH_HARDWARE_SAME_EVENT;
	if (try_filter(*attr, any, is_accepted, attr))
		return BRANCH_HARDWARE_SAME_EVENT;
	if (is_asked_for && !arrlenu(config->events) && arch_host()->branch_sampling_event &&
	    try_filter(own_event(*attr, config->period), any, is_accepted, attr))
		return BRANCH_HARDWARE_OWN_EVENT;
	return BRANCH_HARDWARE_NONE;
}
