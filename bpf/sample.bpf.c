/* The BPF object: the program that perf events run, with the hooks of the headers below. */
#include "bpf/branches.bpf.h"
#include "bpf/off_cpu.bpf.h"
#include "bpf/target.bpf.h"
#include "bpf/unwind.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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
	sampler->record.event = bpf_get_attach_cookie(context);

	bool in_user_mode = interrupted_user_mode(context);
	if (!in_user_mode)
		sample_add_kernel_chain(sampler, context);
	sample_add_user_chain(sampler);

	/* A precise event names an instruction a little before the one that was interrupted. */
	if (in_user_mode && sampler->record.user_depth)
		sampler->words[0] = context->ip;
	if (settings.with_registers && in_user_mode && context->ip == sampler->user.ip)
		sample_add_part(sampler, PART_STATE, &sampler->user, sizeof(sampler->user));
	sample_add_branches(sampler, context);
	sample_send(sampler);
	return 0;
}
