#include "capture/resolver.h"

#include "base/array.h"
#include "capture/branch_decode.h"
#include "capture/walker.h"

struct resolver {
	struct object_set *objects;
	struct tasks *tasks;
	struct address_space *kernel; /* NULL for the running kernel */
	uint64_t kernel_start;

	/* Of the current sample. */
	struct resolved_sample sample;
	uint64_t *walk;
	struct resolved_branch *branches;
	uint32_t depth;
	struct code_addr frames[MAX_STACK_DEPTH];
};

struct resolver *resolver_new(struct object_set *objects, struct tasks *tasks,
			      enum kernel_source kernel)
{
	struct resolver *resolver = NEW(struct resolver);

	resolver->objects = objects;
	resolver->tasks = tasks;
	resolver->kernel = kernel == KERNEL_RECORDED ? address_space_new() : NULL;
	resolver->kernel_start = UINT64_C(1) << 63;
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	address_space_free(resolver->kernel);
	arrfree(resolver->walk);
	arrfree(resolver->branches);
	free(resolver);
}

/*
 * Appends user frames, stepping back by `caller_step` from all but the first. Returns `end` if all
 * of them were taken, else why not.
 */
static enum stack_end add_user_frames(struct resolver *resolver, struct placement *placement,
				      const uint64_t *addrs, size_t count, unsigned caller_step,
				      enum stack_end end)
{
	size_t room = MAX_STACK_DEPTH - resolver->depth, taken = 0;
	struct code_addr *out = resolver->frames + resolver->depth;

	if (count > room) {
		count = room;
		end = STACK_TOO_DEEP;
	}
	while (taken < count &&
	       placement_find_user(placement, addrs[taken] - (taken ? caller_step : 0),
				   &out[taken]))
		taken++;
	resolver->depth += taken;
	if (taken == count)
		return end;

	/* A stray caller is most likely no address at all, but the leaf did run. */
	if (!resolver->depth)
		resolver->frames[resolver->depth++] = placement_of_user(placement, addrs[0]);
	return STACK_BAD_FRAME;
}

static enum stack_end add_frames(struct resolver *resolver, struct placement *placement,
				 const struct raw_sample *raw)
{
	resolver->depth = MIN(raw->kernel_depth, MAX_STACK_DEPTH);
	for (uint32_t i = 0; i < resolver->depth; i++)
		resolver->frames[i] =
			placement_of_kernel(placement, raw->kernel_chain[i] - (i > 0));
	if (raw->kernel_depth > MAX_STACK_DEPTH)
		return STACK_TOO_DEEP;

	enum stack_end end = add_user_frames(resolver, placement, raw->user_chain, raw->user_depth,
					     1, raw->copy ? STACK_UNCHECKED : raw->end);
	if (!raw->copy || stack_is_cut(end))
		return end;
	if (resolver->depth == MAX_STACK_DEPTH)
		return STACK_TOO_DEEP;

	end = walker_walk(placement->user, raw->copy, MAX_STACK_DEPTH - resolver->depth,
			  &resolver->walk);
	return add_user_frames(resolver, placement, resolver->walk, arrlenu(resolver->walk), 0,
			       end);
}

static void settle_leaf(struct resolver *resolver, struct placement *placement,
			const struct raw_sample *raw)
{
	if (raw->precise_ip && raw->kernel_depth)
		resolver->frames[0] = placement_of_kernel(placement, raw->precise_ip);
	else if (raw->precise_ip)
		resolver->frames[0] = placement_of_user(placement, raw->precise_ip);
	else if (!resolver->depth)
		resolver->frames[0] =
			placement_of_user(placement, raw->copy ? raw->copy->state.ip : 0);
	resolver->depth = MAX(resolver->depth, 1);
}

static struct resolved_sample resolve_sample(struct resolver *resolver, const struct event *event)
{
	const struct raw_sample *raw = &event->sample;
	struct placement placement = {
		.objects = resolver->objects,
		.user = tasks_space(resolver->tasks, event->task.pid),
		.kernel = resolver->kernel,
		.kernel_start = resolver->kernel_start,
	};
	struct resolved_sample sample = {
		.event = event,
		.comm = tasks_comm(resolver->tasks, event->task),
		.space = placement.user,
		.frames = resolver->frames,
	};

	arrclear(resolver->walk);
	sample.end = add_frames(resolver, &placement, raw);
	if (!resolver->depth && !stack_is_cut(sample.end))
		sample.end = STACK_UNCHECKED;
	settle_leaf(resolver, &placement, raw);
	sample.depth = resolver->depth;
	sample.walked = resolver->walk;
	sample.walked_count = arrlenu(resolver->walk);

	if (raw->branch_count) {
		arrsetlen(resolver->branches, raw->branch_count);
		sample.branches = resolver->branches;
		sample.branch_count = branch_decode(raw, &placement, resolver->branches);
	}
	return sample;
}

static void add_mapping(struct resolver *resolver, pid_t pid, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return;
	if (pid != KERNEL_PID) {
		address_space_insert(tasks_space(resolver->tasks, pid), mapping);
	} else if (resolver->kernel) {
		address_space_insert(resolver->kernel, mapping);
		/* A 32-bit kernel lies far below the top bit. */
		if (mapping->start > mapping->file_offset)
			resolver->kernel_start = MIN(resolver->kernel_start, mapping->start);
	}
}

const struct resolved_sample *resolver_follow(struct resolver *resolver, const struct event *event)
{
	pid_t pid = event->task.pid;

	switch (event->kind) {
	case EVENT_SAMPLE:
	case EVENT_WAIT_STACK:
		resolver->sample = resolve_sample(resolver, event);
		return &resolver->sample;
	case EVENT_WAIT_SUM:
		break;
	case EVENT_MAP:
		add_mapping(resolver, pid, &event->mapping);
		break;
	case EVENT_EXEC:
		tasks_exec(resolver->tasks, pid);
		object_set_note_exec(resolver->objects, pid);
		tasks_set_comm(resolver->tasks, event->task, event->comm);
		break;
	case EVENT_COMM:
		tasks_set_comm(resolver->tasks, event->task, event->comm);
		break;
	case EVENT_FORK:
		tasks_fork(resolver->tasks, event->parent, event->task);
		if (pid != event->parent.pid)
			object_set_note_fork(resolver->objects, event->parent.pid, pid);
		break;
	case EVENT_EXIT:
		if (tasks_exit(resolver->tasks, event->task, event->time_ns))
			object_set_note_exit(resolver->objects, pid);
		break;
	}
	return NULL;
}
