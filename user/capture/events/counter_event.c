#include "capture/events/counter_event.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "binary/arch.h"
#include "capture/event_spec.h"
#include "capture/events/branch_hardware.h"

/*
 * The kernel enforces its limit in each tick, and pauses an event that merely reaches it. Just
 * under half of the limit leaves room for jitter, and does not keep step with the tick.
 */
static uint64_t default_rate_hz(uint64_t limit_hz)
{
	return MAX(MIN(DEFAULT_FREQUENCY_HZ, (limit_hz - 1) / 2), 1);
}

static int set_rate(const struct record_config *config, struct perf_event_attr *attr,
		    struct error *err)
{
	if (config->period) {
		attr->sample_period = config->period;
		return 0;
	}

	uint64_t limit_hz = event_max_rate_hz();
	if (config->frequency_hz > limit_hz)
		return error_set(err,
				 "%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate; "
				 "use -F %" PRIu64 " or less",
				 config->frequency_hz, limit_hz);
	attr->freq = true;
	attr->sample_freq = config->frequency_hz ?: default_rate_hz(limit_hz);
	/* With this field, a software event of fixed period would sample every occurrence. */
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	return 0;
}

/* Says what the kernel is to collect of the stack, which depends on the other attributes. */
static void set_stack_fields(enum capture_method method, struct perf_event_attr *attr)
{
	if (method == METHOD_STACK_COPY) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_IP |
				     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = arch_host()->perf_regs_to_copy;
		attr->exclude_callchain_user = true;
		attr->exclude_callchain_kernel = attr->exclude_kernel;
	} else if (attr->precise_ip) {
		/* BPF may ask for such an event's stack only if the event collects all of it. */
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	}
}

/* Sets `attr` only on success. Without the right to sample the kernel, it leaves that out. */
static bool fit_modes(enum capture_method method, event_probe_fn *is_accepted,
		      struct perf_event_attr *attr)
{
	struct perf_event_attr candidate = *attr;

	set_stack_fields(method, &candidate);
	if (!is_accepted(&candidate)) {
		if (errno != EACCES || attr->exclude_kernel || attr->exclude_user)
			return false;
		candidate.exclude_kernel = candidate.exclude_hv = true;
		set_stack_fields(method, &candidate);
		if (!is_accepted(&candidate)) {
			/* For a PMU that cannot leave a mode out, the first refusal stands. */
			errno = errno == EINVAL ? EACCES : errno;
			return false;
		}
	}
	*attr = candidate;
	return true;
}

/* The same, and gives up precision until the event is accepted. */
static bool fit_precision(enum capture_method method, event_probe_fn *is_accepted,
			  struct perf_event_attr *attr)
{
	for (struct perf_event_attr candidate = *attr;; candidate.precise_ip--) {
		if (fit_modes(method, is_accepted, &candidate)) {
			*attr = candidate;
			return true;
		}
		if (!candidate.precise_ip)
			return false;
	}
}

/* The kernel gives one errno for many causes, so this looks for a like event that it accepts. */
static int explain_refusal(const char *spec, enum capture_method method,
			   const struct event_probes *probes, struct perf_event_attr attr,
			   struct error *err)
{
	int refusal = errno;
	struct perf_event_attr every_mode = attr;

	if (refusal == EACCES || refusal == EPERM || (refusal == ENOENT && !attr.precise_ip))
		return event_open_error(spec, err);
	if (fit_modes(method, probes->on_a_cpu, &attr))
		return error_set(err,
				 "this kernel samples %s only on whole CPUs; "
				 "record it with BPF and without --per-task, or with -a",
				 spec);
	every_mode.exclude_user = every_mode.exclude_kernel = every_mode.exclude_hv = false;
	set_stack_fields(method, &every_mode);
	if (probes->on_a_cpu(&every_mode))
		return error_set(err, "this machine cannot keep %s to one mode; leave out u and k",
				 spec);
	if (attr.precise_ip && fit_precision(method, probes->as_planned, &attr))
		return error_set(err, "this machine cannot sample %s so precisely; use P for p",
				 spec);
	errno = refusal;
	return event_open_error(spec, err);
}

static void plan_branches(struct event_plan *plan, event_probe_fn *is_accepted,
			  struct perf_event_attr *attr)
{
	const struct record_config *config = plan->config;
	struct capture_info *info = plan->info;

	/* Without BPF to pick among them, every sample would carry records. */
	if (!config->branch_interval || (info->method != METHOD_BPF && config->branch_interval > 1))
		return;

	enum branch_hardware hardware = branch_hardware_choose(config, is_accepted, attr);
	if (hardware != BRANCH_HARDWARE_NONE)
		info->branch_source = BRANCH_SOURCE_HARDWARE;
	if (hardware == BRANCH_HARDWARE_OWN_EVENT)
		capture_info_add_note(info, "This CPU records branches only while sampling taken "
					    "branches, so shares are of those, not of time.");
}

static void add_event(struct event_plan *plan, const char *spec, const struct perf_event_attr *attr)
{
	struct event_info event = {
		.name = event_spec_name_as_asked(spec, attr),
		.flags = event_spec_flags(attr),
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
	};

	arrput(plan->info->events, event);
	arrput(plan->attrs, *attr);
	if (attr->freq && !plan->config->frequency_hz && attr->sample_freq < DEFAULT_FREQUENCY_HZ)
		capture_info_add_note(plan->info,
				      "Sampled at %" PRIu64 " Hz, not %d, because "
				      "kernel.perf_event_max_sample_rate is low.",
				      event.frequency_hz, DEFAULT_FREQUENCY_HZ);
}

int counter_event_plan_with(struct event_plan *plan, const char *spec,
			    const struct event_probes *probes, struct error *err)
{
	enum capture_method method = plan->info->method;
	struct perf_event_attr attr = event_common_attr();

	if (event_spec_parse(spec, &attr, err) < 0 || set_rate(plan->config, &attr, err) < 0)
		return -1;

	bool fits = event_spec_takes_any_precision(spec)
			    ? fit_precision(method, probes->as_planned, &attr)
			    : fit_modes(method, probes->as_planned, &attr);
	if (!fits)
		return explain_refusal(spec, method, probes, attr, err);
	plan_branches(plan, probes->as_planned, &attr);
	add_event(plan, spec, &attr);
	return 0;
}

int counter_event_plan(struct event_plan *plan, const char *spec, struct error *err)
{
	struct event_probes probes = {
		plan->is_per_task ? event_is_accepted_on_a_task : event_is_accepted_on_a_cpu,
		event_is_accepted_on_a_cpu,
	};

	return counter_event_plan_with(plan, spec, &probes, err);
}
