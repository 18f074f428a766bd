/* The one map that the sampler shares with the branch emulator, a BPF object of its own. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/abi.h"

struct exchange {
	struct cpu_state state;
	struct branch_part part;
};

/* One for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct exchange));
} exchanges SEC(".maps");

static __always_inline void *entry_of_this_cpu(void *map)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(map, &cpu);
}
