/* The BPF object: the program that perf events run, with the hooks of the headers below. */
#include "bpf/branches.bpf.h"
#include "bpf/off_cpu.bpf.h"
#include "bpf/target.bpf.h"
#include "bpf/unwind.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* An event that a new task has inherited runs its parent's program, but lacks its cookie. */
static __always_inline __u64 event_index(void *context)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);

	event = BPF_CORE_READ(event, parent) ?: event;
	return BPF_CORE_READ(event, bpf_cookie);
}

/* The context alone knows the leaf of a precise event, which may have left the kernel since. */
static __always_inline void sample_add_interrupted_kernel(struct sampler *sampler,
							  struct sample_context *context)
{
	sample_add_kernel_chain(sampler, context);
	sampler->words[0] = context->ip;
	if (!sampler->record.kernel_depth)
		sampler->word_count = sampler->record.kernel_depth = 1;
}

/* Returns 0 throughout, which keeps the kernel from writing a perf record as well. */
SEC("perf_event")
int take_sample(struct sample_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 ids = task_ids(task);

	if (!is_target(task, ids))
		return 0;

	struct sampler *sampler = sample_begin(ids, false);
	if (!sampler)
		return 0;
	sampler->record.period = context->period;
	if (settings.event_count > 1)
		sampler->record.event = event_index(context);

	bool in_user_mode = interrupted_user_mode(context);
	if (!in_user_mode)
		sample_add_interrupted_kernel(sampler, context);
	sample_add_user_chain(sampler);

	/* A precise event names an instruction a little before the one that was interrupted. */
	__u64 ip = context->ip;
	if (in_user_mode && ip != sampler->user.ip)
		sample_add_part(sampler, PART_PRECISE_IP, &ip, sizeof(ip));
	else if (in_user_mode && settings.with_registers)
		sample_add_part(sampler, PART_STATE, &sampler->user, sizeof(sampler->user));
	sample_add_branches(sampler, context);
	sample_send(sampler);
	return 0;
}

/* A program may be deleted as soon as it has run, so the loader is woken to open it now. */
SEC("raw_tp/sched_process_exec")
int follow_exec(void *args __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 record = RECORD_TYPE_WAKE_UP;

	if (!is_target(task, task_ids(task)))
		return 0;
	if (settings.times_waits)
		forget_waits(task);
	bpf_ringbuf_output(&wait_ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	return 0;
}
