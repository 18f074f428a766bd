#include "capture/live/perf_events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/idmap.h"
#include "capture/live/event_plan.h"
#include "capture/live/perf_ring.h"
#include "capture/perf_record.h"

enum {
	MIN_RING_BYTES = 512 << 10, /* what kernel.perf_event_mlock_kb grants every user per CPU */
	MAX_TRACKING_RING_BYTES = 2 << 20,
	ALL_RINGS_BYTES = 8 << 20, /* the usual RLIMIT_MEMLOCK */
	MAX_STACK_COPY = 63 << 10, /* a record, with its other fields, is under 64 KiB */
	COPIES_PER_RING = 32,
	EVERY_TASK = -1,
	EVERY_CPU = -1,
};

struct cpu_ring {
	int cpu;
	struct perf_ring ring;
	uint64_t throttled_since_ns;
};

struct perf_events {
	struct perf_events_config config;
	struct perf_event_attr *attrs, tracker;
	struct idmap index_by_id;
	struct cpu_ring *rings;
	size_t ring_bytes;
	int *sampling_fds, *other_fds;
	uint64_t throttled_ns;
};

/* One task, or all of them, or those of a cgroup. */
struct scope {
	int pid;
	unsigned long flags;
	bool inherits;
};

static bool uses_bpf(const struct perf_events *events)
{
	return events->config.program_fd >= 0;
}

static struct cpu_ring *ring_on(const struct perf_events *events, int cpu)
{
	array_for_each(ring, events->rings)
		if (ring->cpu == cpu)
			return ring;
	return NULL;
}

static int write_to_ring(struct perf_events *events, int fd, int cpu, struct error *err)
{
	const struct cpu_ring *shared = ring_on(events, cpu);
	struct cpu_ring added = { .cpu = cpu };

	if (shared) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, shared->ring.fd) < 0)
			return error_from_errno(err, "cannot share a ring buffer");
		return 0;
	}
	for (size_t size = events->ring_bytes; perf_ring_map(&added.ring, fd, size) < 0; size /= 2)
		if (size <= MIN_RING_BYTES / 2)
			return error_from_errno(err, "cannot map a ring buffer; raise ulimit -l");
	arrput(events->rings, added);
	return 0;
}

static int open_in(struct perf_event_attr attr, const struct scope *scope, int cpu)
{
	attr.inherit = scope->inherits;
	return event_open(&attr, scope->pid, cpu, scope->flags);
}

static int open_tracker(struct perf_events *events, const struct scope *scope, int cpu,
			struct error *err)
{
	int fd = open_in(events->tracker, scope, cpu);

	if (fd < 0) /* a thread may have ended since it was listed */
		return errno == ESRCH ? 0 : event_open_error(events->config.names[0].name, err);
	arrput(events->other_fds, fd);
	if (write_to_ring(events, fd, cpu, err) < 0)
		return -1;
	ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

static int attach_program(struct perf_events *events, int fd, size_t index, struct error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);
	int link = bpf_link_create(events->config.program_fd, fd, BPF_PERF_EVENT, &options);

	if (link < 0)
		return error_from_errno(err, "cannot attach the BPF program to %s",
					events->config.names[index].name);
	arrput(events->other_fds, link);
	return 0;
}

/* Takes `fd`. */
static int add_sampling(struct perf_events *events, int fd, size_t index, int cpu,
			struct error *err)
{
	uint64_t id = 0;

	arrput(events->sampling_fds, fd);
	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	*idmap_slot(&events->index_by_id, id) = index;
	if (cpu != EVERY_CPU && write_to_ring(events, fd, cpu, err) < 0)
		return -1;
	return uses_bpf(events) ? attach_program(events, fd, index, err) : 0;
}

/*
 * Only an event that writes to a ring need be tied to one CPU. But on a hybrid CPU, a hardware
 * event that is tied to none counts on one kind of core alone.
 */
static bool can_roam(const struct perf_events *events, const struct scope *scope, size_t index)
{
	const struct target *target = events->config.target;

	return uses_bpf(events) && scope->pid != EVERY_TASK &&
	       events->attrs[index].type == PERF_TYPE_SOFTWARE &&
	       arrlenu(target->sampled_cpus) == arrlenu(target->online_cpus);
}

static int open_sampling(struct perf_events *events, const struct scope *scope, size_t index,
			 struct error *err)
{
	const int *cpus = events->config.target->sampled_cpus;
	bool roams = can_roam(events, scope, index);
	size_t count = roams ? 1 : arrlenu(cpus), refusals = 0;

	for (size_t i = 0; i < count; i++) {
		int cpu = roams ? EVERY_CPU : cpus[i];
		int fd = open_in(events->attrs[index], scope, cpu);

		if (fd < 0 && errno == ESRCH)
			return 0;
		/* An event of one kind of core is not found on the other. */
		if (fd < 0 && errno == ENOENT && ++refusals < count)
			continue;
		if (fd < 0)
			return event_open_error(events->config.names[index].name, err);
		if (add_sampling(events, fd, index, cpu, err) < 0)
			return -1;
	}
	return 0;
}

/* A growable array. */
static struct scope *list_scopes(const struct perf_events *events, bool per_task,
				 enum thread_choice choice)
{
	const struct target *target = events->config.target;
	struct scope *scopes = NULL;

	if (target->kind == TARGET_TASKS && per_task) {
		AUTO_ARRAY struct task_id *threads = target_list_threads(target, choice);

		array_for_each(thread, threads) {
			bool is_alone = choice == THREADS_SAMPLED &&
					target_has_thread_in(target, thread->pid);

			arrput(scopes, ((struct scope){ thread->tid, 0, !is_alone }));
		}
	} else if (target->kind == TARGET_CGROUP && !uses_bpf(events)) {
		arrput(scopes, ((struct scope){ target->cgroup_fd, PERF_FLAG_PID_CGROUP, false }));
	} else {
		arrput(scopes, ((struct scope){ EVERY_TASK, 0, false }));
	}
	return scopes;
}

static int open_all(struct perf_events *events, struct error *err)
{
	const struct target *target = events->config.target;
	bool per_task = events->config.per_task || !uses_bpf(events);
	AUTO_ARRAY struct scope *tracked =
		list_scopes(events, !uses_bpf(events), THREADS_WITH_SIBLINGS);
	AUTO_ARRAY struct scope *sampled = list_scopes(events, per_task, THREADS_SAMPLED);

	array_for_each(scope, tracked)
		array_for_each(cpu, target->online_cpus)
			if (open_tracker(events, scope, *cpu, err) < 0)
				return -1;
	array_for_each(scope, sampled)
		for (size_t i = 0; i < arrlenu(events->attrs); i++)
			if (open_sampling(events, scope, i, err) < 0)
				return -1;
	return 0;
}

static void size_rings(struct perf_events *events)
{
	size_t cpu_count = arrlenu(events->config.target->online_cpus);
	size_t size = uses_bpf(events) ? MAX_TRACKING_RING_BYTES : ALL_RINGS_BYTES;

	while (size > MIN_RING_BYTES && size * cpu_count > ALL_RINGS_BYTES)
		size /= 2;
	events->ring_bytes = size;
	events->tracker.watermark = true;
	events->tracker.wakeup_watermark = size / 8;
	array_for_each(attr, events->attrs)
		if (attr->sample_type & PERF_SAMPLE_STACK_USER)
			attr->sample_stack_user = MIN(size / COPIES_PER_RING, MAX_STACK_COPY);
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

	events->config = *config;
	events->tracker = event_plan_tracker(&config->attrs[0]);
	array_for_each(attr, config->attrs)
		arrput(events->attrs, *attr);
	size_rings(events);
	raise_open_file_limit();
	return open_all(events, err);
}

void perf_events_free(struct perf_events *events)
{
	if (!events)
		return;
	array_for_each(ring, events->rings)
		perf_ring_unmap(&ring->ring);
	array_for_each(fd, events->sampling_fds)
		close(*fd);
	array_for_each(fd, events->other_fds)
		close(*fd);
	arrfree(events->sampling_fds);
	arrfree(events->other_fds);
	arrfree(events->rings);
	arrfree(events->attrs);
	idmap_clear(&events->index_by_id);
	free(events);
}

void perf_events_set_sampling(struct perf_events *events, bool is_on)
{
	array_for_each(fd, events->sampling_fds)
		ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_watch(const struct perf_events *events, struct drain *drain)
{
	array_for_each(ring, events->rings)
		drain_watch(drain, ring->ring.fd);
}

const struct perf_event_attr *perf_events_attr(const struct perf_events *events,
					       const struct perf_event_header *header,
					       uint16_t *index)
{
	if (header->type != PERF_RECORD_SAMPLE)
		return &events->tracker;

	uint32_t found = idmap_get(&events->index_by_id, *(const uint64_t *)(header + 1));
	*index = found == NO_ID ? 0 : found;
	return &events->attrs[*index];
}

/* What RECORD_ID_FIELDS puts at the end of every record but a sample. */
struct record_id {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint32_t cpu, unused;
	uint64_t id;
};

/* Reads only the id of the task that was running, which for a fork is the parent. */
static bool is_wanted(struct perf_events *events, struct cpu_ring *ring,
		      const struct perf_event_header *header)
{
	struct record_id id;

	if (header->type == PERF_RECORD_SAMPLE || header->type == PERF_RECORD_LOST)
		return true;
	perf_ring_copy(&ring->ring, header->size - sizeof(id), &id, sizeof(id));
	if (header->type == PERF_RECORD_UNTHROTTLE && ring->throttled_since_ns)
		events->throttled_ns += id.time_ns - TAKE_LEAVING(ring->throttled_since_ns, 0);
	if (!events->config.is_followed(events->config.filter_context, (pid_t)id.pid))
		return false;
	if (header->type == PERF_RECORD_THROTTLE)
		ring->throttled_since_ns = id.time_ns;
	return true;
}

void perf_events_read(struct perf_events *events, struct drain *drain, uint32_t tag)
{
	array_for_each(ring, events->rings) {
		struct perf_event_header header;

		perf_ring_begin(&ring->ring);
		for (; perf_ring_peek(&ring->ring, &header); perf_ring_skip(&ring->ring, &header)) {
			if (!is_wanted(events, ring, &header))
				continue;

			struct order_item item = { .record = xmalloc(header.size), .tag = tag };
			uint16_t index;
			perf_ring_copy(&ring->ring, 0, item.record, header.size);
			item.time_ns = perf_record_time(
				perf_events_attr(events, item.record, &index), item.record);
			drain_add(drain, &item, header.size);
		}
	}
}

uint64_t perf_events_throttled_ns(const struct perf_events *events)
{
	return events->throttled_ns;
}
