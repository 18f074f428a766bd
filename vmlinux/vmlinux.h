/*
 * The few kernel types that bpf/ reads, with only the members that it reads. libbpf finds each
 * member's real offset in the running kernel's BTF, so their order here means nothing.
 */
#pragma once

#include <linux/types.h>

#define PF_KTHREAD 0x00200000
#define TASK_RUNNING 0x00
#define TASK_DEAD 0x80
#define MAX_PID_NS_LEVEL 32

#define VM_READ 0x00000001
#define VM_WRITE 0x00000002
#define VM_EXEC 0x00000004
#define VM_MAYSHARE 0x00000080
#define VM_PFNMAP 0x00000400
#define VM_IO 0x00004000
#define VM_MIXEDMAP 0x10000000
#define I_CTIME_QUERIED 0x80000000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#include "vmlinux/x86.h"

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

typedef struct {
	int counter;
} atomic_t;

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__u32 i_generation;
	atomic_t i_writecount;
	struct timespec64 i_ctime;   /* up to Linux 6.5 */
	struct timespec64 __i_ctime; /* up to 6.10 */
	__s64 i_ctime_sec;
	__u32 i_ctime_nsec;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct anon_vma *anon_vma;
	struct file *vm_file;
};

struct maple_tree {
	void *ma_root;
};

typedef struct {
	unsigned int sequence;
} seqcount_t;

struct mm_struct {
	seqcount_t mm_lock_seq; /* absent from Linux 6.1 */
	struct maple_tree mm_mt;
	unsigned long end_code;
	unsigned long start_stack;
	mm_context_t context;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	int pid;
	int tgid;
	__u64 start_time, self_exec_id;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	struct thread_struct thread;
};

struct perf_event {
	struct perf_event *parent;
	__u64 bpf_cookie;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
