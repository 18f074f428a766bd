/* Places the runtime addresses of one sample in objects. Part of the resolver. */
#pragma once

#include "capture/resolver.h"

struct placement {
	struct object_set *objects;
	struct address_space *user;
	struct address_space *kernel; /* NULL for the running kernel */
	uint64_t kernel_start;	      /* no address from here up may be shown as it is */
	struct mapping last; /* of the user's: neighbouring frames mostly share a mapping */
};

/* False if the address is outside the process's mappings. */
static inline bool placement_find_user(struct placement *placement, uint64_t runtime_addr,
				       struct code_addr *out)
{
	struct mapping *last = &placement->last;

	if (runtime_addr - last->start >= last->end - last->start) {
		const struct mapping *found = address_space_find(placement->user, runtime_addr);

		if (!found)
			return false;
		*last = *found;
	}
	*out = (struct code_addr){ last->object, mapping_object_address(last, runtime_addr) };
	return true;
}

/* These fall back on the unknown object. */
struct code_addr placement_of_user(struct placement *placement, uint64_t runtime_addr);
struct code_addr placement_of_kernel(struct placement *placement, uint64_t runtime_addr);
struct code_addr placement_of_either(struct placement *placement, uint64_t runtime_addr);
