#include "capture/wait_stacks.h"

#include "base/array.h"
#include "base/idmap.h"

enum {
	MAX_TRACING_FRAMES = 8
};

struct held_stack {
	struct task_id task;
	char *comm;
	struct code_addr *frames; /* NULL in a free place */
	uint32_t depth;
	enum stack_end end;
	uint16_t event;
	bool unwound_in_kernel;
};

struct wait_stacks {
	struct held_stack *stacks;
	uint32_t *free_places;
	struct idmap by_id;

	/* What the last call returned, and the stack that it borrows if that is no longer held. */
	struct event event;
	struct resolved_sample sample;
	struct held_stack spent;
};

struct wait_stacks *wait_stacks_new(void)
{
	return NEW(struct wait_stacks);
}

static void release_objects(const struct held_stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		object_release(stack->frames[i].object);
}

static void held_stack_clear(struct held_stack *stack)
{
	free(stack->comm);
	free(stack->frames);
	*stack = (struct held_stack){ 0 };
}

void wait_stacks_free(struct wait_stacks *waits)
{
	if (!waits)
		return;
	array_for_each(stack, waits->stacks) {
		release_objects(stack);
		held_stack_clear(stack);
	}
	held_stack_clear(&waits->spent);
	arrfree(waits->stacks);
	arrfree(waits->free_places);
	idmap_clear(&waits->by_id);
	free(waits);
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

static void hold(struct wait_stacks *waits, const struct resolved_sample *stack)
{
	const struct raw_sample *raw = &stack->event->sample;
	uint32_t skipped = count_tracing_frames(stack), depth = stack->depth - skipped;
	uint32_t place = arrlenu(waits->free_places) ? arrpop(waits->free_places)
						     : arraddnindex(waits->stacks, 1);

	waits->stacks[place] = (struct held_stack){
		.task = stack->event->task,
		.comm = stack->comm ? xstrdup(stack->comm) : NULL,
		.frames = memory_copy(stack->frames + skipped, depth * sizeof(*stack->frames)),
		.depth = depth,
		.end = stack->end,
		.event = raw->event,
		.unwound_in_kernel = raw->unwound_in_kernel,
	};
	for (uint32_t i = skipped; i < stack->depth; i++)
		object_hold(stack->frames[i].object);
	*idmap_slot(&waits->by_id, raw->period) = place;
}

static void make_sample(struct wait_stacks *waits, const struct held_stack *stack,
			const struct event *sum)
{
	waits->event = (struct event){
		.kind = EVENT_SAMPLE,
		.time_ns = sum->time_ns,
		.task = stack->task,
		.sample = {
			.period = sum->waits.total_ns,
			.count = sum->waits.count,
			.cpu = NO_CPU,
			.event = stack->event,
			.unwound_in_kernel = stack->unwound_in_kernel,
		},
	};
	waits->sample = (struct resolved_sample){
		.event = &waits->event,
		.comm = stack->comm,
		.frames = stack->frames,
		.depth = stack->depth,
		.end = stack->end,
	};
}

static void let_go(struct wait_stacks *waits, uint32_t place, uint64_t id)
{
	held_stack_clear(&waits->spent);
	waits->spent = TAKE_LEAVING(waits->stacks[place], (struct held_stack){ 0 });
	release_objects(&waits->spent);
	arrput(waits->free_places, place);
	idmap_remove(&waits->by_id, id);
}

const struct resolved_sample *wait_stacks_follow(struct wait_stacks *waits,
						 const struct event *event,
						 const struct resolved_sample *stack)
{
	if (event->kind == EVENT_WAIT_STACK) {
		hold(waits, stack);
		return NULL;
	}

	uint32_t place = idmap_get(&waits->by_id, event->waits.stack_id);
	if (place == NO_ID)
		return NULL;
	make_sample(waits, &waits->stacks[place], event);
	if (event->waits.is_last)
		let_go(waits, place, event->waits.stack_id);
	return event->waits.count ? &waits->sample : NULL;
}
