#include "capture/sampler/sleepers.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/sampler/bpf_rings.h"
#include "process/procfs.h"

/* BPF reads only the running task's memory, so the stack is copied here. */
static void add_stack(const struct sleeper *sleeper, struct drain *drain)
{
	size_t chain_size = sleeper->sample.kernel_depth * sizeof(*sleeper->kernel_chain);
	struct sample_record *record = xmalloc(sizeof(*sleeper) + sleeper->handover.stack_size);
	struct handover *handover = mempcpy(record + 1, sleeper->kernel_chain, chain_size);

	*record = sleeper->sample;
	*handover = sleeper->handover;
	handover->stack_size = procfs_read_memory((pid_t)record->tid, handover->stack_addr,
						  handover + 1, handover->stack_size);
	drain_insert(drain, &(struct order_item){ record->time_ns, record, TAG_WAIT_STACK });
}

void sleepers_add_stacks(const struct bpf_programs *programs, struct drain *drain)
{
	AUTO_FD int fd = bpf_programs_list_sleepers(programs);
	AUTO_FILE_BYTES struct file_bytes list = { 0 };
	struct error ignored;

	if (fd < 0 || file_load(fd, &list, &ignored) < 0)
		return;
	for (size_t i = 0; i < list.size / sizeof(struct sleeper); i++)
		add_stack((const struct sleeper *)list.data + i, drain);
}

/* Should the kernel send it as well, the later of the two finds its stack gone. */
static void add_sum(const struct wait_sum *sum, struct drain *drain)
{
	struct wait_record record = { .type = RECORD_TYPE_WAIT, .is_last = true, .sum = *sum };

	drain_insert(drain,
		     &(struct order_item){ clock_now_ns(), memory_copy(&record, sizeof(record)),
					   TAG_WAIT_SUM });
}

/* Steps to the next thread in the map. `*task` is 0 at first. */
static bool next_thread(const struct bpf_programs *programs, uint64_t *task,
			struct thread_waits *out)
{
	int map_fd = bpf_programs_handles(programs)->waits;

	while (bpf_map_get_next_key(map_fd, *task ? task : NULL, task) == 0)
		if (bpf_map_lookup_elem(map_fd, task, out) == 0)
			return true;
	return false;
}

void sleepers_add_sums(const struct bpf_programs *programs, uint64_t end_ns, struct drain *drain)
{
	struct thread_waits thread;

	for (uint64_t task = 0; next_thread(programs, &task, &thread);) {
		if (thread.blocked_ns)
			wait_end(&thread, end_ns);
		for (int slot = 0; slot < WAIT_SLOTS; slot++)
			if (thread.sums[slot].stack_id)
				add_sum(&thread.sums[slot], drain);
	}
}

void sleepers_add_stale_sums(const struct bpf_programs *programs, const struct idmap *live_epochs,
			     struct drain *drain)
{
	struct thread_waits thread;

	for (uint64_t task = 0; next_thread(programs, &task, &thread);) {
		for (uint32_t slot = 0; slot < WAIT_SLOTS; slot++) {
			const struct wait_sum *sum = &thread.sums[slot];

			/* The last wait may still be going on. */
			if (sum->stack_id && idmap_get(live_epochs, sum->epoch) == NO_ID &&
			    (slot != thread.slot || !thread.blocked_ns))
				add_sum(sum, drain);
		}
	}
}
