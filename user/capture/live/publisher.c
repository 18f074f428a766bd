#include "capture/live/publisher.h"

#include <bpf/bpf.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "capture/walker.h"

/*
 * Code that was replaced once may be replaced again, which would cut more stacks. It is left to
 * user space, whose view is never stale, until it has stayed in place this long.
 */
#define SETTLING_NS NS_PER_SECOND

struct withdrawal {
	uint64_t start, end;
	uint64_t settled_ns;
	uint32_t last_epoch; /* that had the range */
};

struct published {
	uint64_t space_id;
	pid_t pid;
	struct withdrawal *withdrawals;
	const struct object *objects[MAX_RANGES];
	struct published_space space;
};

struct publisher {
	int map_fd;
	struct row_upload *rows;
	uint32_t last_epoch;
	struct published **spaces;
	struct idmap by_space_id, by_pid; /* indices in spaces */
};

struct publisher *publisher_new(int spaces_map_fd, struct row_upload *rows)
{
	struct publisher *publisher = NEW(struct publisher);

	publisher->map_fd = spaces_map_fd;
	publisher->rows = rows;
	return publisher;
}

static void published_free(struct published *published)
{
	arrfree(published->withdrawals);
	free(published);
}

void publisher_free(struct publisher *publisher)
{
	if (!publisher)
		return;
	array_for_each(published, publisher->spaces)
		published_free(*published);
	arrfree(publisher->spaces);
	idmap_clear(&publisher->by_space_id);
	idmap_clear(&publisher->by_pid);
	free(publisher);
}

static struct published *find(const struct publisher *publisher, const struct idmap *map,
			      uint64_t key)
{
	uint32_t index = idmap_get(map, key);

	return index == NO_ID ? NULL : publisher->spaces[index];
}

static void place(struct publisher *publisher, struct published *published, uint32_t index)
{
	publisher->spaces[index] = published;
	*idmap_slot(&publisher->by_space_id, published->space_id) = index;
	*idmap_slot(&publisher->by_pid, published->pid) = index;
}

void publisher_forget(struct publisher *publisher, pid_t pid)
{
	uint32_t index = idmap_get(&publisher->by_pid, pid);

	if (index == NO_ID)
		return;

	struct published *gone = publisher->spaces[index];
	place(publisher, arrlast(publisher->spaces), index);
	(void)arrpop(publisher->spaces);
	bpf_map_delete_elem(publisher->map_fd, &gone->space_id);
	idmap_remove(&publisher->by_space_id, gone->space_id);
	idmap_remove(&publisher->by_pid, pid);
	published_free(gone);
}

/* With no entry BPF hands every sample over, which is slower but never wrong. */
static void send(struct publisher *publisher, const struct published *published)
{
	if (bpf_map_update_elem(publisher->map_fd, &published->space_id, &published->space,
				BPF_ANY))
		bpf_map_delete_elem(publisher->map_fd, &published->space_id);
}

static bool overlaps(uint64_t start, uint64_t end, const struct mapping *mapping)
{
	return start < mapping->end && mapping->start < end;
}

static bool agrees(const struct published *published, uint32_t index, const struct mapping *mapping)
{
	const struct code_range *range = &published->space.ranges[index];
	uint64_t addr = MAX(range->start, mapping->start);

	return !overlaps(range->start, range->end, mapping) ||
	       (published->objects[index] == mapping->object &&
		addr - mapping_object_address(mapping, addr) == range->bias);
}

static void age_withdrawals(struct published *published, const struct event *event)
{
	for (size_t i = arrlenu(published->withdrawals); i-- > 0;) {
		struct withdrawal *old = &published->withdrawals[i];

		if (old->settled_ns < event->time_ns)
			arrdelswap(published->withdrawals, i);
		else if (overlaps(old->start, old->end, &event->mapping))
			old->settled_ns = MAX(old->settled_ns, event->time_ns + SETTLING_NS);
	}
}

void publisher_follow(struct publisher *publisher, const struct event *event)
{
	struct published *published = find(publisher, &publisher->by_pid, event->task.pid);

	if (!published)
		return;
	age_withdrawals(published, event);

	struct published_space *space = &published->space;
	uint32_t count_before = space->count;
	for (uint32_t i = space->count; i-- > 0;) {
		if (agrees(published, i, &event->mapping))
			continue;

		struct withdrawal added = { space->ranges[i].start, space->ranges[i].end,
					    clock_now_ns() + SETTLING_NS, space->epoch };
		arrput(published->withdrawals, added);
		space->ranges[i] = space->ranges[--space->count];
		published->objects[i] = published->objects[space->count];
	}
	if (space->count != count_before) {
		space->epoch = ++publisher->last_epoch;
		send(publisher, published);
	}
}

void publisher_check(const struct publisher *publisher, const struct sample_record *record,
		     struct raw_sample *sample)
{
	const struct published *published =
		find(publisher, &publisher->by_space_id, record->space_id);

	if (!published || record->epoch == published->space.epoch)
		return;
	array_for_each(old, published->withdrawals) {
		for (uint32_t i = 0; record->epoch <= old->last_epoch && i < sample->user_depth;
		     i++) {
			if (sample->user_chain[i] - (i > 0) - old->start >= old->end - old->start)
				continue;
			sample->user_depth = i + 1;
			sample->end = STACK_REMAPPED;
			sample->copy = NULL;
			sample->unwound_in_kernel = true;
		}
	}
}

static bool needs_range(const struct published *published, uint64_t addr, uint64_t time_ns)
{
	const struct published_space *space = &published->space;

	for (uint32_t i = 0; i < space->count; i++)
		if (space->ranges[i].start <= addr && addr < space->ranges[i].end)
			return false;
	array_for_each(old, published->withdrawals)
		if (old->start <= addr && addr < old->end && time_ns <= old->settled_ns)
			return false;
	return space->count < MAX_RANGES;
}

/* The part of the mapping around `addr` that one table serves. False if it is not code at all. */
static bool make_range(struct publisher *publisher, const struct mapping *mapping, uint64_t addr,
		       struct code_range *range)
{
	struct object *object = mapping->object;
	uint64_t object_addr = mapping_object_address(mapping, addr);
	struct code_segment segment;

	*range = (struct code_range){ mapping->start, mapping->end, addr - object_addr,
				      walker_lacks_file(object) ? TABLE_MISSING : TABLE_NONE, 0 };
	if (!object_has_unwind_data(object))
		return true;
	if (!object_code_segment(object, object_addr, &segment) || segment.addr > object_addr)
		return false;

	row_upload_segment(publisher->rows, object, &segment);
	range->start = addr - MIN(addr - mapping->start, object_addr - segment.addr);
	range->end = MIN(mapping->end, segment.addr + segment.size + range->bias);
	range->table = table_id_of(object);
	return true;
}

static struct published *published_for(struct publisher *publisher,
				       const struct sample_record *record)
{
	struct published *published = find(publisher, &publisher->by_space_id, record->space_id);

	if (published)
		return published;
	publisher_forget(publisher, (pid_t)record->pid);
	published = NEW(struct published);
	published->space_id = record->space_id;
	published->pid = (pid_t)record->pid;
	published->space.epoch = ++publisher->last_epoch;
	place(publisher, published, arraddnindex(publisher->spaces, 1));
	return published;
}

void publisher_add(struct publisher *publisher, const struct sample_record *record,
		   struct address_space *space, const uint64_t *runtime_addrs, size_t count)
{
	struct published *published = published_for(publisher, record);
	uint32_t *range_count = &published->space.count, count_before = *range_count;

	for (size_t i = 0; i < count; i++) {
		uint64_t addr = runtime_addrs[i];

		if (!needs_range(published, addr, record->time_ns))
			continue;
		const struct mapping *mapping = address_space_find(space, addr);
		if (mapping &&
		    make_range(publisher, mapping, addr, &published->space.ranges[*range_count]))
			published->objects[(*range_count)++] = mapping->object;
	}
	if (*range_count != count_before)
		send(publisher, published);
}
