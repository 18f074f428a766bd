#include "capture/events/perf_events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "capture/events/event_open.h"

enum {
	MAX_TRACKING_RING_BYTES = 2 << 20,
	ALL_RINGS_BYTES = 8 << 20, /* the usual RLIMIT_MEMLOCK */
	MAX_STACK_COPY = 63 << 10, /* a record, with its other fields, is under 64 KiB */
	COPIES_PER_RING = 32,
	CPU_CHECK_MS = 200,
	MAX_LATE_FAILURES = 3, /* a CPU is listed as online a moment before it takes events */
};

/* Events that are opened and closed together. */
struct event_group {
	bool is_open;
	int *event_fds, *link_fds;
};

struct cpu_events {
	int cpu;
	uint64_t online_stamp; /* 0 while it is offline */
	struct event_group tracking, sampling;
};

struct perf_events {
	struct perf_events_config config;
	struct perf_event_attr *attrs, tracker;
	struct event_rings *rings;

	pthread_mutex_t lock; /* guards these three, since both threads switch events on */
	bool is_sampling;
	struct cpu_events *cpus;   /* one for each possible CPU */
	struct cpu_events roaming; /* sampling events that are tied to no CPU */

	struct cpu_set sampled_cpus;
	uint64_t max_rate_hz;
	uint64_t checked_ns; /* 0 until the first events are open */
	bool has_sampled_late;
	int late_failures; /* in a row */
	struct error late_error;
};

/* One task, or all of them, or those of a cgroup. */
struct event_scope {
	int pid;
	unsigned long flags;
	bool inherits;
};

/* The CPUs on which to open events, as growable arrays. */
struct cpu_batch {
	struct cpu_events **to_track, **to_sample;
};

static bool uses_bpf(const struct perf_events *events)
{
	return events->config.program_fd >= 0;
}

static bool samples_per_task(const struct perf_events *events)
{
	return events->config.plan->is_per_task;
}

/* A tracker for each task would slow every context switch, so BPF's filter is used if it can be. */
static bool tracks_per_task(const struct perf_events *events)
{
	return samples_per_task(events) && !uses_bpf(events);
}

static const char *event_name(const struct perf_events *events, size_t index)
{
	return events->config.plan->info->events[index].name;
}

static void group_close(struct event_group *group)
{
	array_for_each(fd, group->event_fds)
		close(*fd);
	array_for_each(fd, group->link_fds)
		close(*fd);
	arrfree(group->event_fds);
	arrfree(group->link_fds);
	group->is_open = false;
}

static void group_switch(const struct event_group *group, bool is_on)
{
	array_for_each(fd, group->event_fds)
		ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static int open_in(const struct perf_events *events, struct perf_event_attr attr,
		   const struct event_scope *scope, int cpu)
{
	attr.inherit = scope->inherits;
	/* The kernel may have lowered its limit since the events were planned. */
	if (attr.freq)
		attr.sample_freq = MIN(attr.sample_freq, events->max_rate_hz);
	return event_open(&attr, scope->pid, cpu, scope->flags);
}

static int open_tracker(struct perf_events *events, const struct event_scope *scope,
			struct cpu_events *on, struct error *err)
{
	int fd = open_in(events, events->tracker, scope, on->cpu);

	/* Before Linux 5.12, a mapping's record can only name an inode. */
	if (fd < 0 && errno == EINVAL && events->tracker.build_id) {
		events->tracker.build_id = false;
		fd = open_in(events, events->tracker, scope, on->cpu);
	}
	if (fd < 0) /* a thread may have ended since it was listed */
		return errno == ESRCH ? 0 : event_open_error(event_name(events, 0), err);
	arrput(on->tracking.event_fds, fd);
	if (event_rings_add_tracker(events->rings, fd, on->cpu, err) < 0)
		return -1;
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

/* Takes `fd`. */
static int add_sampling(struct perf_events *events, int fd, size_t index, struct cpu_events *on,
			struct error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);

	arrput(on->sampling.event_fds, fd);
	if (on->cpu != EVERY_CPU &&
	    event_rings_add_sampler(events->rings, fd, on->cpu, index, err) < 0)
		return -1;
	if (!uses_bpf(events))
		return 0;

	int link = bpf_link_create(events->config.program_fd, fd, BPF_PERF_EVENT, &options);
	if (link < 0)
		return error_from_errno(err, "cannot attach the BPF program to %s",
					event_name(events, index));
	arrput(on->sampling.link_fds, link);
	return 0;
}

/*
 * Only an event that writes to a ring need be tied to one CPU. But on a hybrid CPU, a hardware
 * event that is tied to none counts on one kind of core alone.
 */
static bool can_roam(const struct perf_events *events, size_t index)
{
	return uses_bpf(events) && samples_per_task(events) &&
	       events->attrs[index].type == PERF_TYPE_SOFTWARE &&
	       events->config.target->cpu_choice != CPUS_NAMED;
}

static int open_sampling(struct perf_events *events, const struct event_scope *scope, size_t index,
			 struct cpu_events **cpus, struct error *err)
{
	bool has_opened = false, was_refused = false;

	array_for_each(on, cpus) {
		if (can_roam(events, index) != (*on == &events->roaming))
			continue;

		int fd = open_in(events, events->attrs[index], scope, (*on)->cpu);
		if (fd < 0 && errno == ESRCH)
			return 0;
		/* An event of one kind of core is not found on the other. */
		if (fd < 0 && errno == ENOENT) {
			was_refused = true;
			continue;
		}
		if (fd < 0)
			return event_open_error(event_name(events, index), err);
		if (add_sampling(events, fd, index, *on, err) < 0)
			return -1;
		has_opened = true;
	}

	/* The first CPUs are all that there are, while a later one may just be of the other kind.
	 */
	if (has_opened || !was_refused || events->checked_ns)
		return 0;
	errno = ENOENT;
	return event_open_error(event_name(events, index), err);
}

/* A growable array. */
static struct event_scope *list_scopes(const struct perf_events *events, bool per_task,
				       enum thread_choice choice)
{
	const struct target *target = events->config.target;
	struct event_scope *scopes = NULL;

	if (per_task) {
		AUTO_ARRAY struct task_id *threads = target_list_threads(target, choice);

		array_for_each(thread, threads) {
			bool is_alone = choice == THREADS_SAMPLED &&
					target_has_thread_in(target, thread->pid);

			arrput(scopes, ((struct event_scope){ thread->tid, 0, !is_alone }));
		}
	} else if (target->kind == TARGET_CGROUP && !uses_bpf(events)) {
		arrput(scopes,
		       ((struct event_scope){ target->cgroup_fd, PERF_FLAG_PID_CGROUP, false }));
	} else {
		arrput(scopes, ((struct event_scope){ EVERY_TASK, 0, false }));
	}
	return scopes;
}

static int open_batch(struct perf_events *events, const struct cpu_batch *batch, struct error *err)
{
	AUTO_ARRAY struct event_scope *tracked =
		list_scopes(events, tracks_per_task(events), THREADS_WITH_SIBLINGS);
	AUTO_ARRAY struct event_scope *sampled =
		list_scopes(events, samples_per_task(events), THREADS_SAMPLED);

	array_for_each(scope, tracked)
		array_for_each(on, batch->to_track)
			if (open_tracker(events, scope, *on, err) < 0)
				return -1;
	array_for_each(scope, sampled)
		for (size_t i = 0; i < arrlenu(events->attrs); i++)
			if (open_sampling(events, scope, i, batch->to_sample, err) < 0)
				return -1;
	return 0;
}

static void batch_clear(struct cpu_batch *batch)
{
	arrfree(batch->to_track);
	arrfree(batch->to_sample);
}

#define AUTO_BATCH __attribute__((cleanup(batch_clear)))

/* Opens all of the batch, or none. */
static int commit_batch(struct perf_events *events, const struct cpu_batch *batch,
			struct error *err)
{
	if (!batch->to_track && !batch->to_sample)
		return 0;
	events->max_rate_hz = event_max_rate_hz();
	if (open_batch(events, batch, err) < 0) {
		array_for_each(on, batch->to_track) {
			group_switch(&(*on)->tracking, false); /* one may live on, in its ring */
			group_close(&(*on)->tracking);
		}
		array_for_each(on, batch->to_sample)
			group_close(&(*on)->sampling);
		return -1;
	}
	array_for_each(on, batch->to_track)
		(*on)->tracking.is_open = true;
	array_for_each(on, batch->to_sample) {
		(*on)->sampling.is_open = true;
		if (events->is_sampling)
			group_switch(&(*on)->sampling, true);
	}
	return 0;
}

/* A child may have been moved to another cpuset, which shows when it maps code or forks there. */
static bool is_sampled(const struct perf_events *events, const struct cpu_events *on)
{
	enum cpu_choice choice = events->config.target->cpu_choice;

	return events->sampled_cpus.has[on->cpu] || choice == CPUS_ALL ||
	       (choice == CPUS_IN_CPUSETS &&
		(samples_per_task(events) || event_rings_saw_target(events->rings, on->cpu)));
}

/* Closes the events that died with their CPU, and lists the online CPUs that lack some. */
static struct cpu_batch survey_cpus(struct perf_events *events, const struct cpu_set *online)
{
	struct cpu_batch batch = { 0 };

	array_for_each(on, events->cpus) {
		uint64_t stamp = online->has[on->cpu] ? cpu_online_stamp(on->cpu) : 0;

		if (stamp != on->online_stamp && !tracks_per_task(events))
			group_close(&on->tracking);
		if (stamp != on->online_stamp && !samples_per_task(events))
			group_close(&on->sampling);
		on->online_stamp = stamp;
		if (stamp && !on->tracking.is_open)
			arrput(batch.to_track, on);
		if (stamp && !on->sampling.is_open && is_sampled(events, on))
			arrput(batch.to_sample, on);
	}
	return batch;
}

/* If there is no room for these, each CPU is tried again when it comes online. */
static void open_on_offline_cpus(struct perf_events *events)
{
	struct cpu_set present = cpu_set_read("present");
	AUTO_BATCH struct cpu_batch batch = { 0 };
	struct error ignored;

	array_for_each(on, events->cpus) {
		if (on->online_stamp || !present.has[on->cpu])
			continue;
		if (tracks_per_task(events))
			arrput(batch.to_track, on);
		if (is_sampled(events, on))
			arrput(batch.to_sample, on);
	}
	commit_batch(events, &batch, &ignored);
}

/* An event that samples nothing, and reports mappings, names, forks and exits. */
static struct perf_event_attr tracker_for(const struct perf_event_attr *sampled)
{
	struct perf_event_attr attr = event_common_attr();

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = sampled->exclude_kernel;
	attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = true;
	return attr;
}

/* Returns the size of a ring, and sets the attributes that depend on it. */
static size_t size_rings(struct perf_events *events, size_t cpu_count)
{
	size_t size = uses_bpf(events) ? MAX_TRACKING_RING_BYTES : ALL_RINGS_BYTES;

	while (size > MIN_EVENT_RING_BYTES && size * cpu_count > ALL_RINGS_BYTES)
		size /= 2;
	events->tracker.watermark = true;
	events->tracker.wakeup_watermark = size / 8;
	array_for_each(attr, events->attrs)
		if (attr->sample_type & PERF_SAMPLE_STACK_USER)
			attr->sample_stack_user = MIN(size / COPIES_PER_RING, MAX_STACK_COPY);
	return size;
}

static void raise_open_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int perf_events_open(const struct perf_events_config *config, struct perf_events **out,
		     struct error *err)
{
	struct perf_events *events = *out = NEW(struct perf_events);
	struct cpu_set online = cpu_set_read("online");

	events->config = *config;
	events->tracker = tracker_for(&config->plan->attrs[0]);
	events->sampled_cpus = config->target->cpus;
	events->roaming.cpu = EVERY_CPU;
	pthread_mutex_init(&events->lock, NULL);
	array_for_each(attr, config->plan->attrs)
		arrput(events->attrs, *attr);
	for (int cpu = 0, count = cpu_count_possible(); cpu < count; cpu++)
		arrput(events->cpus, (struct cpu_events){ .cpu = cpu });
	events->rings = event_rings_new(&config->outlet, size_rings(events, cpu_set_count(&online)),
					events->attrs, &events->tracker);
	raise_open_file_limit();

	AUTO_BATCH struct cpu_batch batch = survey_cpus(events, &online);
	arrput(batch.to_sample, &events->roaming);
	if (commit_batch(events, &batch, err) < 0)
		return -1;
	events->checked_ns = clock_now_ns();
	if (samples_per_task(events))
		open_on_offline_cpus(events);
	return 0;
}

void perf_events_free(struct perf_events *events)
{
	if (!events)
		return;
	array_for_each(on, events->cpus) {
		group_close(&on->sampling);
		group_close(&on->tracking);
	}
	group_close(&events->roaming.sampling);
	event_rings_free(events->rings);
	arrfree(events->cpus);
	arrfree(events->attrs);
	pthread_mutex_destroy(&events->lock);
	free(events);
}

void perf_events_set_sampling(struct perf_events *events, bool is_on)
{
	pthread_mutex_lock(&events->lock);
	events->is_sampling = is_on;
	group_switch(&events->roaming.sampling, is_on);
	array_for_each(on, events->cpus)
		group_switch(&on->sampling, is_on);
	pthread_mutex_unlock(&events->lock);
}

static bool leaves_some_out(const struct perf_events *events, const struct cpu_set *online)
{
	array_for_each(on, events->cpus)
		if (online->has[on->cpu] && !is_sampled(events, on))
			return true;
	return false;
}

static void follow_cpus(struct perf_events *events)
{
	const struct target *target = events->config.target;
	struct cpu_set online = cpu_set_read("online");

	if (target->cpu_choice == CPUS_IN_CPUSETS && leaves_some_out(events, &online))
		target_add_cpusets(target, &events->sampled_cpus);

	AUTO_BATCH struct cpu_batch batch = survey_cpus(events, &online);
	if (commit_batch(events, &batch, &events->late_error) < 0) {
		events->late_failures++;
		return;
	}
	events->late_failures = 0;
	events->has_sampled_late |= batch.to_sample && events->is_sampling;
	if (batch.to_track)
		event_rings_report_gap(events->rings);
}

void perf_events_read(struct perf_events *events)
{
	uint64_t now_ns = clock_now_ns();

	event_rings_read(events->rings);
	if (now_ns - events->checked_ns < CPU_CHECK_MS * NS_PER_MS ||
	    events->late_failures == MAX_LATE_FAILURES)
		return;
	pthread_mutex_lock(&events->lock);
	events->checked_ns = now_ns;
	follow_cpus(events);
	pthread_mutex_unlock(&events->lock);
}

const struct event_rings *perf_events_rings(const struct perf_events *events)
{
	return events->rings;
}

static void describe_throttling(uint64_t throttled_ns, struct capture_info *info)
{
	const struct event_info *event = &info->events[0];
	double rate_hz = (double)event->frequency_hz;
	double seconds = (double)throttled_ns / NS_PER_SECOND;

	if (!throttled_ns)
		return;
	if (!rate_hz && event->flags & EVENT_COUNTS_NS)
		rate_hz = (double)NS_PER_SECOND / (double)event->period;
	capture_info_add_loss(info, "the kernel throttled sampling", (uint64_t)(rate_hz * seconds));
	capture_info_add_note(
		info,
		"The kernel paused sampling for %.3f s, as it came too often; lower the rate.",
		seconds);
}

void perf_events_describe(const struct perf_events *events, struct capture_info *info)
{
	describe_throttling(event_rings_throttled_ns(events->rings), info);
	if (events->has_sampled_late)
		capture_info_add_note(info,
				      "A CPU came into use during the recording, and may lack the "
				      "samples of its first %d ms.",
				      CPU_CHECK_MS);
	if (events->late_failures)
		capture_info_add_note(info, "A CPU that came into use was not sampled: %s.",
				      events->late_error.message);
}
