/* What a live recording is aimed at, checked and spelled out: tasks or a cgroup, and CPUs. */
#pragma once

#include "bpf/abi.h"
#include "capture/live/cpu_set.h"
#include "capture/live/recorder.h"

/* On which CPUs the target is sampled. */
enum cpu_choice {
	CPUS_ALL,
	CPUS_IN_CPUSETS, /* those that its cpusets allow, or come to allow */
	CPUS_NAMED,
};

/* Owns its growable arrays and its descriptor. */
struct target {
	enum target_kind kind;
	pid_t *processes;	 /* followed whole, with their children */
	struct task_id *threads; /* followed alone */
	int cgroup_fd;
	uint64_t cgroup_id;
	enum cpu_choice cpu_choice;
	struct cpu_set cpus; /* those chosen and online at the start */
};

int target_resolve(const struct record_config *config, struct target *target, struct error *err);
void target_clear(struct target *target);

/* Adds the CPUs that the cpusets of its tasks allow now. False unless all could be read. */
bool target_add_cpusets(const struct target *target, struct cpu_set *set);

enum thread_choice {
	THREADS_SAMPLED,
	THREADS_WITH_SIBLINGS, /* any of which may map the code that a sampled one runs */
};

/* A growable array of the threads that the target has now. */
struct task_id *target_list_threads(const struct target *target, enum thread_choice choice);

bool target_has_thread_in(const struct target *target, pid_t pid);
