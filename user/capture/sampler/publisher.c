#include "capture/sampler/publisher.h"

#include <bpf/bpf.h>

#include "base/array.h"
#include "base/clock.h"
#include "capture/sampler/copy_choice.h"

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
	uint32_t epoch;
	struct code_range *ranges; /* all that the CPUs may have cached steps of, oldest first */
	struct withdrawal *withdrawals;
	struct copy_choice copying;
};

struct publisher {
	int map_fd;
	struct row_upload *rows;
	uint32_t last_epoch;
	struct published **spaces;
	struct idmap by_space_id, by_pid; /* indices in spaces */
	struct frame_log frame_log;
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
	arrfree(published->ranges);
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

/* BPF gets the newest ranges. With no entry it hands every sample over, which is slower but never
 * wrong. */
static void send(struct publisher *publisher, const struct published *published)
{
	size_t total = arrlenu(published->ranges);
	struct published_space space = { published->epoch, .count = MIN(total, MAX_RANGES),
					 .max_copy_bytes = published->copying.max_bytes };

	if (total)
		memcpy(space.ranges, published->ranges + total - space.count,
		       space.count * sizeof(*space.ranges));
	if (bpf_map_update_elem(publisher->map_fd, &published->space_id, &space, BPF_ANY))
		bpf_map_delete_elem(publisher->map_fd, &published->space_id);
}

static bool overlaps(uint64_t start, uint64_t end, const struct mapping *mapping)
{
	return start < mapping->end && mapping->start < end;
}

static bool agrees(struct publisher *publisher, const struct code_range *range,
		   const struct mapping *mapping)
{
	uint64_t addr = MAX(range->start, mapping->start);

	return !overlaps(range->start, range->end, mapping) ||
	       (range->table == row_upload_table(publisher->rows, mapping->object) &&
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

bool publisher_follow(struct publisher *publisher, const struct event *event)
{
	struct published *published = find(publisher, &publisher->by_pid, event->task.pid);

	if (!published)
		return false;
	age_withdrawals(published, event);

	size_t count_before = arrlenu(published->ranges);
	for (size_t i = count_before; i-- > 0;) {
		const struct code_range *range = &published->ranges[i];

		if (agrees(publisher, range, &event->mapping))
			continue;

		struct withdrawal added = { range->start, range->end, clock_now_ns() + SETTLING_NS,
					    published->epoch };
		arrput(published->withdrawals, added);
		arrdel(published->ranges, i);
	}
	if (arrlenu(published->ranges) == count_before)
		return false;
	published->epoch = ++publisher->last_epoch;
	send(publisher, published);
	return true;
}

struct idmap publisher_live_epochs(const struct publisher *publisher)
{
	struct idmap epochs = { 0 };

	array_for_each(published, publisher->spaces)
		*idmap_slot(&epochs, (*published)->epoch) = true;
	return epochs;
}

void publisher_check(const struct publisher *publisher, const struct sample_record *record,
		     struct raw_sample *sample)
{
	const struct published *published =
		find(publisher, &publisher->by_space_id, record->space_id);

	if (!published || record->epoch == published->epoch)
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

static bool is_settling(const struct published *published, uint64_t addr, uint64_t time_ns)
{
	array_for_each(old, published->withdrawals)
		if (old->start <= addr && addr < old->end && time_ns <= old->settled_ns)
			return true;
	return false;
}

/* The part of the mapping around `addr` that one table serves. False if it is not code at all. */
static bool make_range(struct publisher *publisher, const struct mapping *mapping, uint64_t addr,
		       struct code_range *range)
{
	uint64_t object_addr = mapping_object_address(mapping, addr);
	struct code_segment segment;

	*range = (struct code_range){ mapping->start, mapping->end, addr - object_addr,
				      row_upload_table(publisher->rows, mapping->object), 0 };
	if (range->table < FIRST_TABLE)
		return true;
	if (!object_code_segment(mapping->object, object_addr, &segment) ||
	    segment.addr > object_addr)
		return false;
	range->start = addr - MIN(addr - mapping->start, object_addr - segment.addr);
	range->end = MIN(mapping->end, segment.addr + segment.size + range->bias);
	return true;
}

/* Makes a range around `addr` one of the newest. Returns whether that changed anything. */
static bool add_range(struct publisher *publisher, struct published *published,
		      const struct mapping *mapping, uint64_t addr)
{
	size_t count = arrlenu(published->ranges), at = count;
	struct code_range range;

	while (at && addr - published->ranges[at - 1].start >=
			     published->ranges[at - 1].end - published->ranges[at - 1].start)
		at--;
	if (at && count - at < MAX_RANGES)
		return false;
	if (at) {
		range = published->ranges[at - 1];
		arrdel(published->ranges, at - 1);
	} else if (!make_range(publisher, mapping, addr, &range)) {
		return false;
	}
	arrput(published->ranges, range);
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
	published->epoch = ++publisher->last_epoch;
	place(publisher, published, arraddnindex(publisher->spaces, 1));
	return published;
}

/* Returns whether the ranges have changed. */
static bool add_walked(struct publisher *publisher, struct published *published,
		       const struct resolved_sample *sample)
{
	bool has_changed = false;

	for (size_t i = 0; i < sample->walked_count; i++) {
		uint64_t addr = sample->walked[i];
		const struct mapping *mapping = address_space_find(sample->space, addr);

		if (!mapping || is_settling(published, addr, sample->event->time_ns))
			continue;
		row_upload_piece(publisher->rows, mapping->object,
				 mapping_object_address(mapping, addr));
		has_changed |= add_range(publisher, published, mapping, addr);
	}
	return has_changed;
}

void publisher_learn(struct publisher *publisher, const struct sample_record *record,
		     const struct resolved_sample *sample)
{
	const struct raw_sample *raw = &sample->event->sample;
	struct published *published = published_for(publisher, record);
	struct copy_choice *choice = &published->copying;
	bool is_by_choice = record->parts & HANDED_OVER_BY_CHOICE;

	copy_choice_add_frames(choice, &publisher->frame_log, record->space_id, raw->user_chain,
			       raw->user_depth);
	copy_choice_add_frames(choice, &publisher->frame_log, record->space_id, sample->walked,
			       sample->walked_count);

	bool has_changed =
		copy_choice_end_sample(choice, is_by_choice && sample->end == STACK_COPY_SHORT);
	if (!is_by_choice)
		has_changed |= add_walked(publisher, published, sample);
	if (has_changed)
		send(publisher, published);
}
