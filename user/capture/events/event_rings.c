#include "capture/events/event_rings.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "capture/events/perf_ring.h"
#include "capture/perf_record.h"

struct cpu_ring {
	int cpu;
	struct perf_ring ring; /* with a descriptor of its own */
	uint64_t throttled_since_ns;
	bool saw_target;
};

struct event_rings {
	struct record_outlet outlet;
	size_t ring_bytes;
	const struct perf_event_attr *sampling, *tracker;
	struct cpu_ring *cpus;
	struct idmap index_by_id;
	uint64_t throttled_ns;
};

/* What RECORD_ID_FIELDS puts at the end of every record but a sample. */
struct record_id {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint32_t cpu, unused;
	uint64_t id;
};

/* How a sample starts. In a queued copy, the id of its event has been replaced by the index. */
struct sample_start {
	struct perf_event_header header;
	uint64_t event;
};

struct event_rings *event_rings_new(const struct record_outlet *outlet, size_t ring_bytes,
				    const struct perf_event_attr *sampling,
				    const struct perf_event_attr *tracker)
{
	struct event_rings *rings = NEW(struct event_rings);

	*rings = (struct event_rings){ *outlet, ring_bytes, sampling, .tracker = tracker };
	return rings;
}

void event_rings_free(struct event_rings *rings)
{
	if (!rings)
		return;
	array_for_each(on, rings->cpus) {
		perf_ring_unmap(&on->ring);
		close(on->ring.fd);
	}
	arrfree(rings->cpus);
	idmap_clear(&rings->index_by_id);
	free(rings);
}

static const struct cpu_ring *ring_on(const struct event_rings *rings, int cpu)
{
	array_for_each(on, rings->cpus)
		if (on->cpu == cpu)
			return on;
	return NULL;
}

static int add_ring(struct event_rings *rings, int event_fd, int cpu, struct error *err)
{
	AUTO_FD int fd = fcntl(event_fd, F_DUPFD_CLOEXEC, 0);
	struct cpu_ring added = { .cpu = cpu };

	if (fd < 0)
		return error_from_errno(err, "cannot keep a ring buffer open");
	for (size_t size = rings->ring_bytes; perf_ring_map(&added.ring, fd, size) < 0; size /= 2)
		if (size <= MIN_EVENT_RING_BYTES / 2)
			return error_from_errno(err, "cannot map a ring buffer; raise ulimit -l");
	arrput(rings->cpus, added);
	drain_watch(rings->outlet.drain, TAKE_FD(fd));
	return 0;
}

int event_rings_add_tracker(struct event_rings *rings, int fd, int cpu, struct error *err)
{
	const struct cpu_ring *shared = ring_on(rings, cpu);

	if (!shared)
		return add_ring(rings, fd, cpu, err);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, shared->ring.fd) < 0)
		return error_from_errno(err, "cannot share a ring buffer");
	return 0;
}

int event_rings_add_sampler(struct event_rings *rings, int fd, int cpu, uint16_t index,
			    struct error *err)
{
	uint64_t id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	*idmap_slot(&rings->index_by_id, id) = index;
	return event_rings_add_tracker(rings, fd, cpu, err);
}

const struct perf_event_attr *event_rings_attr(const struct event_rings *rings,
					       const struct perf_event_header *header,
					       uint16_t *index)
{
	if (header->type != PERF_RECORD_SAMPLE)
		return rings->tracker;
	*index = ((const struct sample_start *)header)->event;
	return &rings->sampling[*index];
}

/* Reads only the id of the task that was running, which for a fork is the parent. */
static bool is_wanted(struct event_rings *rings, struct cpu_ring *on,
		      const struct perf_event_header *header)
{
	struct record_id id;

	if (header->type == PERF_RECORD_SAMPLE || header->type == PERF_RECORD_LOST)
		return true;
	perf_ring_copy(&on->ring, header->size - sizeof(id), &id, sizeof(id));
	if (header->type == PERF_RECORD_UNTHROTTLE && on->throttled_since_ns)
		rings->throttled_ns += id.time_ns - TAKE_LEAVING(on->throttled_since_ns, 0);
	if (!rings->outlet.is_followed(rings->outlet.filter_context, (pid_t)id.pid))
		return false;
	on->saw_target = true;
	if (header->type == PERF_RECORD_THROTTLE)
		on->throttled_since_ns = id.time_ns;
	return true;
}

/* Takes `record`. */
static void queue(struct event_rings *rings, struct perf_event_header *record)
{
	struct order_item item = { .record = record, .tag = rings->outlet.tag };
	uint16_t index;

	if (record->type == PERF_RECORD_SAMPLE) {
		struct sample_start *sample = item.record;
		uint32_t found = idmap_get(&rings->index_by_id, sample->event);

		sample->event = found == NO_ID ? 0 : found;
	}
	item.time_ns = perf_record_time(event_rings_attr(rings, record, &index), record);
	drain_add(rings->outlet.drain, &item, record->size);
}

void event_rings_read(struct event_rings *rings)
{
	array_for_each(on, rings->cpus) {
		struct perf_event_header header;

		perf_ring_begin(&on->ring);
		for (; perf_ring_peek(&on->ring, &header); perf_ring_skip(&on->ring, &header)) {
			if (!is_wanted(rings, on, &header))
				continue;

			void *record = xmalloc(header.size);
			perf_ring_copy(&on->ring, 0, record, header.size);
			queue(rings, record);
		}
	}
}

void event_rings_report_gap(struct event_rings *rings)
{
	struct {
		struct perf_event_header header;
		uint64_t event, count;
		struct record_id id;
	} gap = { { PERF_RECORD_LOST, 0, sizeof(gap) }, .id.time_ns = clock_now_ns() };

	queue(rings, memory_copy(&gap, sizeof(gap)));
}

bool event_rings_saw_target(const struct event_rings *rings, int cpu)
{
	const struct cpu_ring *on = ring_on(rings, cpu);

	return on && on->saw_target;
}

uint64_t event_rings_throttled_ns(const struct event_rings *rings)
{
	return rings->throttled_ns;
}
