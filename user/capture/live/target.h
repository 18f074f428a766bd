/* What a live recording is aimed at, checked and spelled out: tasks or a cgroup, and CPUs. */
#pragma once

#include "bpf/abi.h"
#include "capture/live/recorder.h"

/* Owns its growable arrays and its descriptor. */
struct target {
	enum target_kind kind;
	pid_t *processes;	 /* followed whole, with their children */
	struct task_id *threads; /* followed alone */
	int cgroup_fd;
	uint64_t cgroup_id;
	int *online_cpus; /* ascending */
	int *sampled_cpus;
};

int target_resolve(const struct record_config *config, struct target *target, struct error *err);
void target_clear(struct target *target);

enum thread_choice {
	THREADS_SAMPLED,
	THREADS_WITH_SIBLINGS, /* any of which may map the code that a sampled one runs */
};

/* A growable array of the threads that the target has now. */
struct task_id *target_list_threads(const struct target *target, enum thread_choice choice);

bool target_has_thread_in(const struct target *target, pid_t pid);
