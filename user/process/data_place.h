/* Tells globals, stack, thread-locals and heap apart, given the runtime address of some data. */
#pragma once

#include "bpf/types.h"
#include "process/address_space.h"
#include "profile/data_outcome.h"

struct data_place {
	struct object *object; /* that holds a global; else NULL */
	uint64_t object_addr;
	enum memory_region region;
};

/* Without the thread's registers, which may be NULL, only globals are recognised. */
struct data_place data_place_find(struct address_space *space, const struct cpu_state *state,
				  uint64_t runtime_addr);
