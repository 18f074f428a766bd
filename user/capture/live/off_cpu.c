#include "capture/live/off_cpu.h"

#include <bpf/bpf.h>

#include "base/array.h"
#include "base/file.h"
#include "base/idmap.h"
#include "capture/live/bpf_rings.h"
#include "process/procfs.h"

enum {
	MAX_TRACING_FRAMES = 8
};

struct held_stack {
	struct task_id task;
	char *comm;
	struct code_addr *frames;
	uint32_t depth;
	enum stack_end end;
	bool unwound_in_kernel;
};

struct off_cpu {
	struct bpf_programs *programs;
	uint16_t event;
	struct sample_sink sink;
	struct held_stack *stacks;
	uint32_t *free_stacks;
	struct idmap by_id;
};

struct off_cpu *off_cpu_new(struct bpf_programs *programs, uint16_t event, struct sample_sink sink)
{
	struct off_cpu *off_cpu = NEW(struct off_cpu);

	*off_cpu = (struct off_cpu){ .programs = programs, .event = event, .sink = sink };
	return off_cpu;
}

static void held_stack_clear(struct held_stack *stack)
{
	free(TAKE(stack->comm));
	free(TAKE(stack->frames));
}

void off_cpu_free(struct off_cpu *off_cpu)
{
	if (!off_cpu)
		return;
	array_for_each(stack, off_cpu->stacks)
		held_stack_clear(stack);
	arrfree(off_cpu->stacks);
	arrfree(off_cpu->free_stacks);
	idmap_clear(&off_cpu->by_id);
	free(off_cpu);
}

/* The caller frees its bytes. */
static struct stack_copy copy_stack(const struct sleeper *sleeper)
{
	uint8_t *stack = xmalloc(sleeper->handover.stack_size);
	struct stack_copy copy = bpf_sample_copy(&sleeper->handover, stack);

	copy.size = procfs_read_memory((pid_t)sleeper->sample.tid, copy.addr, stack, copy.size);
	return copy;
}

void off_cpu_start(struct off_cpu *off_cpu, event_fn *yield, void *context)
{
	bpf_programs_set_waits(off_cpu->programs, true);

	AUTO_FD int fd = bpf_programs_list_sleepers(off_cpu->programs);
	AUTO_FILE_BYTES struct file_bytes list = { 0 };
	struct error ignored;
	if (fd < 0 || file_load(fd, &list, &ignored) < 0)
		return;

	/* All are copied before any is walked, which can take long enough for others to wake. */
	const struct sleeper *sleepers = (const struct sleeper *)list.data;
	AUTO_ARRAY struct stack_copy *copies = NULL;
	for (size_t i = 0; i < list.size / sizeof(*sleepers); i++)
		arrput(copies, copy_stack(&sleepers[i]));
	for (size_t i = 0; i < arrlenu(copies); i++) {
		struct event event =
			bpf_sample_event(&sleepers[i].sample, sleepers[i].kernel_chain);

		event.sample.event = off_cpu->event;
		event.sample.copy = &copies[i];
		yield(context, &event);
		free((void *)copies[i].bytes);
	}
}

/* How many frames at the leaf are the scheduler's, the tracepoint's and our own program's. */
static uint32_t count_tracing_frames(const struct resolved_sample *stack)
{
	uint32_t kernel_depth = MIN(stack->event->sample.kernel_depth, stack->depth - 1), count = 0;

	for (uint32_t i = 0; i < MIN(kernel_depth, MAX_TRACING_FRAMES); i++) {
		struct symbol symbol;

		if (object_symbol(stack->frames[i].object, stack->frames[i].addr, &symbol) &&
		    symbol.name && strcmp(symbol.name + strspn(symbol.name, "_"), "schedule") == 0)
			count = i + 1;
	}
	return count;
}

void off_cpu_hold(struct off_cpu *off_cpu, const struct resolved_sample *stack)
{
	uint32_t skipped = count_tracing_frames(stack), depth = stack->depth - skipped;
	uint32_t index = arrlenu(off_cpu->free_stacks) ? arrpop(off_cpu->free_stacks)
						       : arraddnindex(off_cpu->stacks, 1);

	off_cpu->stacks[index] = (struct held_stack){
		.task = stack->event->task,
		.comm = stack->comm ? xstrdup(stack->comm) : NULL,
		.frames = memory_copy(stack->frames + skipped, depth * sizeof(*stack->frames)),
		.depth = depth,
		.end = stack->end,
		.unwound_in_kernel = stack->event->sample.unwound_in_kernel,
	};
	*idmap_slot(&off_cpu->by_id, stack->event->sample.period) = index;
}

static void hand_on(const struct off_cpu *off_cpu, const struct held_stack *stack,
		    const struct wait_sum *sum)
{
	struct event event = {
		.kind = EVENT_SAMPLE,
		.time_ns = sum->first_ns,
		.task = stack->task,
		.sample = {
			.period = sum->total_ns,
			.count = sum->count,
			.cpu = NO_CPU,
			.event = off_cpu->event,
			.unwound_in_kernel = stack->unwound_in_kernel,
		},
	};
	struct resolved_sample sample = {
		.event = &event,
		.comm = stack->comm,
		.frames = stack->frames,
		.depth = stack->depth,
		.end = stack->end,
	};

	off_cpu->sink.take(off_cpu->sink.context, &sample);
}

void off_cpu_add(struct off_cpu *off_cpu, const struct wait_sum *sum, bool is_last)
{
	uint32_t index = idmap_get(&off_cpu->by_id, sum->stack_id);

	if (index == NO_ID)
		return;
	if (sum->count)
		hand_on(off_cpu, &off_cpu->stacks[index], sum);
	if (is_last) {
		held_stack_clear(&off_cpu->stacks[index]);
		arrput(off_cpu->free_stacks, index);
		idmap_remove(&off_cpu->by_id, sum->stack_id);
	}
}

void off_cpu_finish(struct off_cpu *off_cpu, uint64_t end_ns)
{
	int map_fd = bpf_programs_handles(off_cpu->programs)->waits;
	struct thread_waits thread;
	uint64_t task;

	for (const uint64_t *key = NULL; bpf_map_get_next_key(map_fd, key, &task) == 0;
	     key = &task) {
		if (bpf_map_lookup_elem(map_fd, &task, &thread) < 0)
			continue;
		if (thread.blocked_ns)
			wait_end(&thread, end_ns);
		for (int slot = 0; slot < WAIT_SLOTS; slot++)
			off_cpu_add(off_cpu, &thread.sums[slot], true);
	}
}
