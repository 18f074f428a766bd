#include "capture/events/event_open.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file.h"
#include "capture/live/cpu_set.h"

static long read_setting(const char *name)
{
	AUTO_FREE char *text = file_read_text("/proc/sys/kernel/%s", name);

	return text ? strtol(text, NULL, 10) : 0;
}

struct perf_event_attr event_common_attr(void)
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

static bool is_accepted(const struct perf_event_attr *attr, int pid, int cpu)
{
	AUTO_FD int fd = event_open(attr, pid, cpu, 0);

	return fd >= 0;
}

bool event_is_accepted_on_a_task(const struct perf_event_attr *attr)
{
	return is_accepted(attr, 0, EVERY_CPU);
}

/* A CPU may be offline, or be of a kind that lacks the event. */
bool event_is_accepted_on_a_cpu(const struct perf_event_attr *attr)
{
	for (int cpu = 0, count = cpu_count_possible(); cpu < count; cpu++) {
		if (is_accepted(attr, EVERY_TASK, cpu))
			return true;
		if (errno != ENODEV && errno != ENOENT)
			break;
	}
	return false;
}

uint64_t event_max_rate_hz(void)
{
	return (uint64_t)read_setting("perf_event_max_sample_rate") ?: UINT64_MAX;
}
