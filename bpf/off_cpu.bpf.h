/*
 * Blocked time by stack: from when a thread leaves the CPU to wait, until it is woken. A stack is
 * sent to the loader once, under an id, and the time spent in it is summed here.
 */
#pragma once

#include "bpf/target.bpf.h"
#include "bpf/unwind.bpf.h"

/* A sum is sent about this often, which is the resolution of --time for blocked time. */
#define WAIT_SUM_PERIOD_NS 100000000ULL

/*
 * By the task's address, since its id changes at exec and is gone before its last switch. The
 * loader reads what is left here at the end.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_WAITING_THREADS);
	__type(key, __u64);
	__type(value, struct thread_waits);
} waits SEC(".maps");

__u64 is_timing_waits, last_stack_id;
static const struct thread_waits no_waits;

static __always_inline struct thread_waits *waits_of(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct thread_waits *thread = bpf_map_lookup_elem(&waits, &key);

	if (!thread) {
		bpf_map_update_elem(&waits, &key, &no_waits, BPF_NOEXIST);
		thread = bpf_map_lookup_elem(&waits, &key);
	}
	if (!thread)
		count_loss(LOSS_THREADS_FULL);
	return thread;
}

GLOBAL int wait_sum_send(struct wait_sum *sum, bool is_last)
{
	if (!sum || !sum->stack_id)
		return 0;

	struct wait_record record = {
		.type = RECORD_TYPE_WAIT,
		.is_last = is_last,
		.time_ns = bpf_ktime_get_ns(),
		.sum = *sum,
	};
	ring_send(&wait_ring, &record, sizeof(record), false);
	sum->total_ns = sum->count = 0;
	if (is_last)
		sum->stack_id = sum->stack_hash = 0;
	return 0;
}

/* Gathers the hash in the record's period. */
static long hash_word(__u32 index, struct sampler **state)
{
	struct sampler *sampler = *state;
	__u64 at = index;

	barrier_var(at);
	if (at >= SAMPLE_WORDS)
		return 1;
	__u64 hash = (sampler->record.period ^ sampler->words[at]) * 0x9e3779b97f4a7c15;
	sampler->record.period = hash ^ hash >> 32;
	return 0;
}

/* The slot that sums the sampler's stack, or -1. */
GLOBAL int wait_slot_for(struct thread_waits *thread, struct sampler *sampler)
{
	if (!thread || !sampler)
		return -1;

	/* A stack that the loader has yet to finish is like no other. */
	struct sampler *loop_state = sampler;
	bool is_whole = !(sampler->record.parts & PART_HANDOVER);
	sampler->record.period = is_whole ? sampler->record.epoch : sampler->record.time_ns;
	bpf_loop(sampler->word_count, hash_word, &loop_state, 0);
	__u64 hash = sampler->record.period | 1;
	for (int slot = 0; slot < WAIT_SLOTS; slot++)
		if (thread->sums[slot].stack_hash == hash)
			return slot;

	__u32 victim = thread->next_victim++ % WAIT_SLOTS;
	struct wait_sum *sum = &thread->sums[victim];
	wait_sum_send(sum, true);
	sampler->record.period = __sync_fetch_and_add(&last_stack_id, 1) + 1;
	if (!sample_send(sampler))
		return -1;
	sum->stack_id = sampler->record.period;
	sum->stack_hash = hash;
	sum->epoch = is_whole ? sampler->record.epoch : 0;
	return (int)victim;
}

/* The loader keeps the binaries of a thread's stacks open until it has had their last sums. */
static __always_inline void forget_waits(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct thread_waits *thread = bpf_map_lookup_elem(&waits, &key);

	if (!thread)
		return;
	for (int slot = 0; slot < WAIT_SLOTS; slot++)
		wait_sum_send(&thread->sums[slot], true);
	bpf_map_delete_elem(&waits, &key);
}

/* Idle kernel threads would drown out everything else. */
static __always_inline bool is_waiting_target(struct task_struct *task, __u64 ids)
{
	return is_target(task, ids) && !(task->flags & PF_KTHREAD) &&
	       task->__state != TASK_RUNNING && !(task->__state & TASK_DEAD);
}

SEC("tp_btf/sched_switch")
int begin_wait(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[1];
	bool is_preempted = args[0];

	if (is_preempted || !is_timing_waits)
		return 0;
	if (task->__state & TASK_DEAD) {
		forget_waits(task);
		return 0;
	}

	__u64 ids = task_ids(task);
	if (!is_waiting_target(task, ids))
		return 0;

	struct thread_waits *thread = waits_of(task);
	struct sampler *sampler = sample_begin(ids, true);
	if (!thread || !sampler)
		return 0;
	sample_add_kernel_chain(sampler, args);
	sample_add_user_chain(sampler);
	int slot = wait_slot_for(thread, sampler);
	thread->slot = slot;
	thread->blocked_ns = slot < 0 ? 0 : sampler->record.time_ns;
	return 0;
}

SEC("tp_btf/sched_wakeup")
int end_wait(__u64 *args)
{
	__u64 key = args[0];
	struct thread_waits *thread = bpf_map_lookup_elem(&waits, &key);

	if (!is_timing_waits || !thread || !thread->blocked_ns)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	struct wait_sum *sum = wait_end(thread, now_ns);
	if (now_ns - sum->first_ns > WAIT_SUM_PERIOD_NS)
		wait_sum_send(sum, false);
	return 0;
}

/* Its user stack is read by the loader, which can wait for a page. */
static struct sleeper sleeper;

SEC("iter/task")
int list_sleepers(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;

	if (!task)
		return 0;
	__u64 ids = task_ids(task);
	if (!is_waiting_target(task, ids))
		return 0;
	struct mm_struct *mm = walk_start(&sleeper.handover.cursor, task);
	struct thread_waits *thread = mm ? waits_of(task) : NULL;
	if (!thread || thread->next_victim)
		return 0;

	handover_bound_stack(&sleeper.handover, mm->start_stack, 0);
	long size = bpf_get_task_stack(task, sleeper.kernel_chain, sizeof(sleeper.kernel_chain), 0);
	sleeper.sample = (struct sample_record){
		.parts = PART_HANDOVER,
		.kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0,
		.pid = ids >> 32,
		.tid = ids,
		.time_ns = bpf_ktime_get_ns(),
		.period = __sync_fetch_and_add(&last_stack_id, 1) + 1,
	};
	/* When the reader's buffer is full, the kernel calls again with the same task. */
	if (bpf_seq_write(iterator->meta->seq, &sleeper, sizeof(sleeper)))
		return 0;

	thread->next_victim = 1;
	thread->sums[0].stack_id = sleeper.sample.period;
	__sync_lock_test_and_set(&thread->blocked_ns, sleeper.sample.time_ns);
	if (*(volatile unsigned int *)&task->__state == TASK_RUNNING)
		thread->blocked_ns = 0;
	return 0;
}
