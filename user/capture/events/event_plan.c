#include "capture/events/event_plan.h"

#include <string.h>

#include "base/array.h"
#include "capture/events/counter_event.h"

enum {
	MAX_EVENTS = 64
};

struct event_source {
	bool (*recognises)(const char *spec); /* NULL for whatever no other row recognises */
	int (*plan)(struct event_plan *plan, const char *spec, struct error *err);
	bool needs_bpf;
	bool needs_clock; /* it is read beside CPU time, which only a clock measures */
};

static bool is_blocked_time(const char *spec)
{
	return strcmp(spec, BLOCKED_TIME_EVENT) == 0;
}

/* BPF attaches to the scheduler by itself, so this needs no perf event. */
static int plan_blocked_time(struct event_plan *plan, const char *spec, UNUSED struct error *err)
{
	if (capture_info_find_event(plan->info, EVENT_OFF_CPU) < 0)
		arrput(plan->info->events,
		       ((struct event_info){ .name = xstrdup(spec),
					     .flags = EVENT_COUNTS_NS | EVENT_OFF_CPU }));
	return 0;
}

/* Events are planned in the order of these rows, so those that have perf events come first. */
static const struct event_source sources[] = {
	{ NULL, counter_event_plan, .needs_bpf = false },
	{ is_blocked_time, plan_blocked_time, .needs_bpf = true, .needs_clock = true },
};

static const struct event_source *const counters = &sources[0];

static const struct event_source *source_of(const char *spec)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i].recognises && sources[i].recognises(spec))
			return &sources[i];
	return counters;
}

const char *event_plan_need_for_bpf(const struct record_config *config)
{
	array_for_each(spec, config->events)
		if (source_of(*spec)->needs_bpf)
			return *spec;
	return NULL;
}

/* Adds a timer or counter, unless the user has named one. */
static int plan_default(struct event_plan *plan, struct error *err)
{
	bool needs_clock = false;

	array_for_each(spec, plan->config->events) {
		if (source_of(*spec) == counters)
			return 0;
		needs_clock |= source_of(*spec)->needs_clock;
	}
	if (!needs_clock && counters->plan(plan, "cycles", err) == 0)
		return 0;
	return counters->plan(plan, "cpu-clock", err);
}

static void fall_back_on_emulation(const struct record_config *config, struct capture_info *info)
{
	if (!config->branch_interval || info->branch_source != BRANCH_SOURCE_NONE)
		return;
	if (info->method == METHOD_BPF)
		info->branch_source = BRANCH_SOURCE_EMULATED;
	else if (config->branch_interval == 1)
		capture_info_add_note(info, "No branch records were taken: this machine keeps "
					    "none, and emulating them needs BPF.");
}

int event_plan_make(const struct record_config *config, const struct target *target,
		    struct capture_info *info, struct event_plan *plan, struct error *err)
{
	/* Without BPF to choose among the tasks on a CPU, an event must follow the target's own. */
	bool is_per_task =
		target->kind == TARGET_TASKS && (config->per_task || info->method != METHOD_BPF);

	*plan = (struct event_plan){ .config = config, .info = info, .is_per_task = is_per_task };
	if (arrlenu(config->events) > MAX_EVENTS)
		return error_set(err, "at most %d events can be recorded at once", MAX_EVENTS);
	if (plan_default(plan, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		array_for_each(spec, config->events)
			if (source_of(*spec) == &sources[i] &&
			    sources[i].plan(plan, *spec, err) < 0)
				return -1;
	fall_back_on_emulation(config, info);
	return 0;
}

void event_plan_clear(struct event_plan *plan)
{
	arrfree(plan->attrs);
}
