#include "binary/kernel/kernel_state.h"

#include "base/array.h"
#include "base/clock.h"

/* Reading kallsyms takes tens of milliseconds, so the pause before doing it again doubles. */
#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)
#define MAX_STRAYS 1024

struct kernel_state *kernel_state_new(void)
{
	struct kernel_state *state = NEW(struct kernel_state);

	state->text = kernel_text_new();
	state->proper = kernel_proper_new(state->text);
	return state;
}

void kernel_state_free(struct kernel_state *state)
{
	if (!state)
		return;
	kallsyms_request_cancel(state->request);
	kallsyms_free(state->running);
	free(state->by_part);
	idmap_clear(&state->strays);
	arrfree(state->loaded);
	arrfree(state->modules);
	kernel_proper_free(state->proper);
	kernel_text_free(state->text);
	free(state);
}

static void load_running(struct kernel_state *state)
{
	kallsyms_free(state->running);
	free(state->by_part);
	/* A list that was read ahead may be stale already. */
	if (!state->request)
		state->pause_ns = MAX(state->pause_ns, FIRST_PAUSE_NS);
	state->running = kallsyms_request_wait(TAKE(state->request) ?: kallsyms_request_start());
	state->by_part = xcalloc(arrlenu(state->running->parts) + 1, sizeof(struct object *));
	state->next_load_ns = clock_now_ns() + state->pause_ns;
	state->pause_ns = MIN(2 * state->pause_ns + FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
}

struct kallsyms *kernel_state_list(struct kernel_state *state)
{
	if (!state->running)
		load_running(state);
	return state->running;
}

/* The place of a BPF program that is unloaded soon goes to another. */
static const struct kernel_part *loaded_part_at(struct kallsyms *list, uint64_t runtime_addr)
{
	const struct kernel_part *part = kallsyms_part_at(list, runtime_addr);

	return part && part->name && kallsyms_is_unloaded(list, runtime_addr) ? NULL : part;
}

/* Code that the list does not know may have been loaded since it was read. */
const struct kernel_part *kernel_state_listed_part(struct kernel_state *state,
						   uint64_t runtime_addr)
{
	const struct kernel_part *part = loaded_part_at(kernel_state_list(state), runtime_addr);

	if (part || idmap_get(&state->strays, runtime_addr) != NO_ID ||
	    clock_now_ns() < state->next_load_ns)
		return part;
	load_running(state);
	if (kh_size(&state->strays.table) == MAX_STRAYS)
		idmap_clear(&state->strays);
	*idmap_slot(&state->strays, runtime_addr) = 0;
	return loaded_part_at(state->running, runtime_addr);
}

uint64_t kernel_state_base(struct kernel_state *state)
{
	if (state->proper)
		return state->proper->start;

	const struct kernel_part *part = kallsyms_part_named(kernel_state_list(state), NULL);
	return part ? part->base : 0;
}
