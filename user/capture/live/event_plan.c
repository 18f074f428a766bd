#include "capture/live/event_plan.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/array.h"
#include "base/file.h"
#include "capture/event_spec.h"
#include "capture/live/branch_hardware.h"

enum {
	MAX_EVENTS = 64
};

/* The general registers. The kernel refuses the data segment ones on x86-64. */
#define COPIED_REGS                                                                                \
	(((1ULL << PERF_REG_X86_64_MAX) - 1) & ~(1 << PERF_REG_X86_DS | 1 << PERF_REG_X86_ES |     \
						 1 << PERF_REG_X86_FS | 1 << PERF_REG_X86_GS))

static long read_setting(const char *name)
{
	AUTO_FREE char *text = file_read_text("/proc/sys/kernel/%s", name);

	return text ? strtol(text, NULL, 10) : 0;
}

int event_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static int permission_error(const char *name, struct error *err)
{
	long level = read_setting("perf_event_paranoid");

	if (geteuid() == 0)
		return error_set(err,
				 "perf events are forbidden here even to root; in a container, "
				 "grant CAP_BPF and CAP_PERFMON and allow perf_event_open");
	if (level > 2)
		return error_set(err,
				 "kernel.perf_event_paranoid is %ld, which forbids profiling; "
				 "use sudo, or run: sudo sysctl kernel.perf_event_paranoid=2",
				 level);
	return error_set(err,
			 "no permission to sample %s in that target "
			 "(kernel.perf_event_paranoid is %ld); use sudo",
			 name, level);
}

int event_open_error(const char *name, struct error *err)
{
	switch (errno) {
	case EACCES:
	case EPERM:
		return permission_error(name, err);
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
	case EINVAL:
		return error_set(err,
				 "this machine cannot sample the event %s (virtual machines often "
				 "have no hardware counters); try -e cpu-clock",
				 name);
	case EMFILE:
		return error_set(err, "too many open files for an event on every thread; "
				      "raise the hard limit (ulimit -Hn), or use sudo");
	default:
		return error_from_errno(err, "cannot open the event %s", name);
	}
}

static struct perf_event_attr common_attr(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.sample_type = RECORD_ID_FIELDS,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.disabled = true,
	};
}

struct perf_event_attr event_plan_tracker(const struct perf_event_attr *sampled)
{
	struct perf_event_attr attr = common_attr();

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = sampled->exclude_kernel;
	attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = true;
	return attr;
}

/* Tries the event on ourselves, leaving it disabled. */
static bool is_accepted(const struct perf_event_attr *attr)
{
	AUTO_FD int fd = event_open(attr, 0, -1, 0);

	return fd >= 0;
}

static int plan_event(const char *spec, const struct record_config *config,
		      enum capture_method method, struct perf_event_attr *attr, struct error *err)
{
	*attr = common_attr();
	if (event_spec_parse(spec, attr, err) < 0)
		return -1;
	attr->freq = !config->period;
	attr->sample_period = config->period ?: config->frequency_hz;
	/* With this field, a software event of fixed period would sample every occurrence. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	/* BPF may ask for a precise event's stack only if the event itself collects one. */
	if (method == METHOD_STACK_COPY || attr->precise_ip)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_user = true;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (method == METHOD_STACK_COPY) {
		attr->sample_type |=
			PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = COPIED_REGS;
	}

	if (is_accepted(attr))
		return 0;
	if (errno == EACCES && !attr->exclude_kernel && !attr->exclude_user) {
		attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = true;
		if (is_accepted(attr))
			return 0;
	}
	return event_open_error(spec, err);
}

static int check_rate(const struct record_config *config, struct error *err)
{
	uint64_t limit_hz = read_setting("perf_event_max_sample_rate");

	if (config->period || !limit_hz || config->frequency_hz <= limit_hz)
		return 0;
	return error_set(err,
			 "%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate; "
			 "use -F %" PRIu64 " or less",
			 config->frequency_hz, limit_hz);
}

static void plan_branches(const struct record_config *config, struct perf_event_attr *attr,
			  struct capture_info *info)
{
	/* Without BPF to pick among them, every sample would carry records. */
	if (!config->branch_interval || (info->method != METHOD_BPF && config->branch_interval > 1))
		return;

	enum branch_hardware hardware = branch_hardware_choose(config, is_accepted, attr);
	if (hardware != BRANCH_HARDWARE_NONE)
		info->branch_source = BRANCH_SOURCE_HARDWARE;
	if (hardware == BRANCH_HARDWARE_OWN_EVENT)
		arrput(info->notes,
		       xstrdup("This CPU records branches only while sampling taken branches, so "
			       "shares are of those, not of time."));
}

static void fall_back_on_emulation(const struct record_config *config, struct capture_info *info)
{
	if (!config->branch_interval || info->branch_source != BRANCH_SOURCE_NONE)
		return;
	if (info->method == METHOD_BPF)
		info->branch_source = BRANCH_SOURCE_EMULATED;
	else if (config->branch_interval == 1)
		arrput(info->notes,
		       xstrdup("No branch records were taken: this machine keeps none, "
			       "and emulating them needs BPF; use sudo."));
}

static void add_event(const struct record_config *config, struct perf_event_attr *attr,
		      struct capture_info *info, struct perf_event_attr **attrs)
{
	plan_branches(config, attr, info);

	struct event_info event = {
		.name = event_spec_name(attr),
		.flags = event_spec_flags(attr),
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
	};

	arrput(info->events, event);
	arrput(*attrs, *attr);
}

int event_plan_make(const struct record_config *config, struct capture_info *info,
		    struct perf_event_attr **attrs, struct error *err)
{
	struct perf_event_attr attr;

	if (check_rate(config, err) < 0)
		return -1;
	if (arrlenu(config->events) > MAX_EVENTS)
		return error_set(err, "at most %d events can be recorded at once", MAX_EVENTS);
	if (!arrlenu(config->events)) {
		if (plan_event("cycles", config, info->method, &attr, err) < 0 &&
		    plan_event("cpu-clock", config, info->method, &attr, err) < 0)
			return -1;
		add_event(config, &attr, info, attrs);
	}
	array_for_each(spec, config->events) {
		if (plan_event(*spec, config, info->method, &attr, err) < 0)
			return -1;
		add_event(config, &attr, info, attrs);
	}
	fall_back_on_emulation(config, info);
	return 0;
}
