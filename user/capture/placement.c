#include "capture/placement.h"

static struct code_addr unknown_at(const struct placement *placement, uint64_t addr)
{
	return (struct code_addr){ object_set_unknown(placement->objects), addr };
}

struct code_addr placement_of_user(struct placement *placement, uint64_t runtime_addr)
{
	struct code_addr code;

	if (placement_find_user(placement, runtime_addr, &code))
		return code;
	return unknown_at(placement, runtime_addr < placement->kernel_start ? runtime_addr : 0);
}

struct code_addr placement_of_kernel(struct placement *placement, uint64_t runtime_addr)
{
	struct code_addr code = { 0 };

	if (!runtime_addr)
		return unknown_at(placement, 0);
	if (!placement->kernel) {
		code.object = object_set_live_kernel(placement->objects, runtime_addr, &code.addr);
		return code;
	}

	const struct mapping *mapping = address_space_find(placement->kernel, runtime_addr);
	if (!mapping)
		return unknown_at(placement, 0);
	code.object = mapping->object;
	/* A kernel that hid its address is mapped from 0, where an offset would give it away. */
	if (mapping->start > mapping->file_offset)
		code.addr = mapping_object_address(mapping, runtime_addr);
	return code;
}

struct code_addr placement_of_either(struct placement *placement, uint64_t runtime_addr)
{
	struct code_addr code;

	if (placement_find_user(placement, runtime_addr, &code))
		return code;
	if (runtime_addr >= placement->kernel_start)
		return placement_of_kernel(placement, runtime_addr);
	return unknown_at(placement, runtime_addr);
}
