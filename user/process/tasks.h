/*
 * The processes and threads of a recording as they are at one moment: their names and address
 * spaces. An exited task is still sampled as it is torn down. So a process keeps its mappings for a
 * moment after its last exit, and a task keeps its name for some seconds. Then they are dropped, so
 * that memory and open files follow the live tasks.
 */
#pragma once

#include <sys/types.h>

#include "process/address_space.h"

enum {
	COMM_SIZE = 16
};

struct task_id {
	pid_t pid, tid;
};

struct tasks;

struct tasks *tasks_new(void);
void tasks_free(struct tasks *tasks);
DEFINE_AUTO(tasks)

bool tasks_has_process(const struct tasks *tasks, pid_t pid);
bool tasks_has_live_thread(const struct tasks *tasks, pid_t pid);

/* A growable array of the processes that have a live thread, to be freed. */
pid_t *tasks_live_processes(const struct tasks *tasks);

/* An empty one is made for a process not seen before. Valid until a fork, exec, exit or expiry. */
struct address_space *tasks_space(struct tasks *tasks, pid_t pid);

/* The thread's name, else its process's, else NULL. Valid until the next change to the tasks. */
const char *tasks_comm(const struct tasks *tasks, struct task_id id);
void tasks_set_comm(struct tasks *tasks, struct task_id id, const char *comm);

/* A new thread, or a new process with a copy of its parent's mappings; an id may be reused. */
void tasks_fork(struct tasks *tasks, struct task_id parent, struct task_id child);
void tasks_exec(struct tasks *tasks, pid_t pid);

/* Returns whether it was the process's last known thread. */
bool tasks_exit(struct tasks *tasks, struct task_id id, uint64_t time_ns);

/* Drops what is kept of tasks that exited long enough ago. No event before `now_ns` may follow. */
void tasks_expire(struct tasks *tasks, uint64_t now_ns);
