/* Decides which tasks are sampled. Of any other task, nothing but its ids is read. */
#pragma once

#include "bpf/sampler.bpf.h"

enum {
	MAX_CGROUP_DEPTH = 32
};

/* A bit stays set after its task exits, which is still sampled then, until the id is reused. */
struct pid_set processes;

/* Those that are followed without the rest of their process. The values mean nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u8));
} threads SEC(".maps");

/* The number of a struct pid in the loader's namespace, or 0. */
GLOBAL int number_in_namespace(__u64 pid_addr)
{
	struct pid *pid = (struct pid *)pid_addr;
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 1; level <= deepest && level <= MAX_PID_NS_LEVEL; level++) {
		struct upid *upid = (void *)pid->numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

GLOBAL int is_within_cgroup(__u64 cgroup_addr)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_addr;

	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* The process id above the thread id. The verifier need not know that `task` is a task. */
static __always_inline __u64 probe_task_ids(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return (__u64)BPF_CORE_READ(task, tgid) << 32 | (__u32)BPF_CORE_READ(task, pid);

	__u64 pid = number_in_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
	return pid << 32 | (__u32)number_in_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

/* The same, and quicker. */
static __always_inline __u64 task_ids(struct task_struct *task)
{
	if (settings.pid_namespace)
		return probe_task_ids(task);
	return (__u64)task->tgid << 32 | (__u32)task->pid;
}

/* Members join the process set as they are met, so that the loader follows their mappings. */
static __always_inline bool notice_cgroup_member(struct task_struct *task, __u64 ids)
{
	if (!is_within_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp)))
		return false;
	if (!pid_set_has(&processes, ids >> 32))
		pid_set_put(&processes, ids >> 32, true);
	return true;
}

static __always_inline bool is_target(struct task_struct *task, __u64 ids)
{
	if (settings.pid_namespace && !ids)
		return false;
	if (settings.target == TARGET_SYSTEM)
		return true;
	if (settings.target == TARGET_CGROUP)
		return notice_cgroup_member(task, ids);

	__u32 tid = ids;
	return pid_set_has(&processes, ids >> 32) ||
	       (settings.has_threads && bpf_map_lookup_elem(&threads, &tid));
}

/* With tp_btf, libbpf would parse all of the kernel's BTF to find the tracepoint. */
SEC("raw_tp/sched_process_fork")
int follow_fork(__u64 *args)
{
	struct task_struct *parent = (struct task_struct *)args[0],
			   *child = (struct task_struct *)args[1];
	__u64 parent_ids = probe_task_ids(parent), child_ids = probe_task_ids(child);
	__u32 pid = child_ids >> 32, tid = child_ids;

	if (settings.has_threads)
		bpf_map_delete_elem(&threads, &tid);
	if (!pid || pid != tid)
		return 0;
	if (settings.target == TARGET_CGROUP)
		is_target(parent, parent_ids);
	pid_set_put(&processes, pid, pid_set_has(&processes, parent_ids >> 32));
	return 0;
}
