#include "process/data_place.h"

#include "binary/elf/elf_data.h"

#define FIRST_REACH (UINT64_C(1) << 20)
#define MAX_REACH (UINT64_C(1) << 32)	    /* from an object's code to its data */
#define MAX_STACK_BYTES (UINT64_C(8) << 20) /* the usual limit */

enum {
	RED_ZONE_BYTES = 128,	   /* the most that any architecture uses below the stack pointer */
	THREAD_BLOCK_BYTES = 4096, /* about what a C library keeps on each side of the pointer */
	MAX_MAPPINGS_TRIED = 256,
};

static bool place_in_mapping(const struct mapping *mapping, uint64_t runtime_addr,
			     struct data_place *out)
{
	uint64_t addr =
		runtime_addr - mapping->start + mapping_object_address(mapping, mapping->start);

	if (!elf_data_holds(mapping->object, addr))
		return false;
	*out = (struct data_place){ mapping->object, addr, REGION_GLOBAL };
	return true;
}

/* Only code is in the address space, so this tries the code on either side of the address. */
static bool place_in_object(struct address_space *space, uint64_t addr, struct data_place *out)
{
	const struct mapping *above = address_space_first_ending_after(space, addr), *at = above;

	if (above && place_in_mapping(above, addr, out))
		return true;
	for (uint64_t reach = FIRST_REACH; at == above && reach <= MAX_REACH; reach *= 8)
		at = address_space_first_ending_after(space, addr - MIN(addr, reach));
	for (int tries = 0; at != above && tries < MAX_MAPPINGS_TRIED; tries++) {
		if (place_in_mapping(at, addr, out))
			return true;
		at = address_space_first_ending_after(space, at->end);
	}
	return false;
}

/*
 * A thread's stack ends in its thread-locals, just below the thread pointer, with nothing to mark
 * the border. The first thread's stack is apart from them, above all other data.
 */
static enum memory_region region_of(const struct cpu_state *state, uint64_t addr)
{
	uint64_t sp = state->regs[ROLE_SP] - RED_ZONE_BYTES;

	if (addr - (state->thread_pointer - THREAD_BLOCK_BYTES) < 2 * THREAD_BLOCK_BYTES)
		return REGION_UNKNOWN;
	if (addr < sp || addr - sp >= MAX_STACK_BYTES)
		return REGION_HEAP;
	if (!state->thread_pointer)
		return REGION_UNKNOWN;
	return state->thread_pointer > sp && addr > state->thread_pointer ? REGION_HEAP
									  : REGION_STACK;
}

struct data_place data_place_find(struct address_space *space, const struct cpu_state *state,
				  uint64_t runtime_addr)
{
	struct data_place place = { 0 };

	if (!place_in_object(space, runtime_addr, &place) && state)
		place.region = region_of(state, runtime_addr);
	return place;
}
