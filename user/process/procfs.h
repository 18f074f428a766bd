/* What /proc and the kernel say of processes that are running now. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

/* Whether /proc numbers processes as our own PID namespace does. */
bool procfs_is_ours(void);

/* The inode of our PID namespace, or 0 for the initial one. */
uint32_t procfs_pid_namespace(void);

/* The process that a thread belongs to, or 0 if there is no such thread. */
pid_t procfs_process_of(pid_t tid);

/* Growable arrays. */
pid_t *procfs_processes(void);
pid_t *procfs_threads(pid_t pid);

/*
 * The text of a process's maps, to be freed, and the thread that showed them. NULL with errno set
 * if there is none; ESRCH means that the process has no memory any more, or never had.
 */
char *procfs_maps(pid_t pid, pid_t *tid);

/* Copies another process's memory up to its first unreadable page. Returns how much that was. */
size_t procfs_read_memory(pid_t tid, uint64_t addr, void *bytes, size_t size);
