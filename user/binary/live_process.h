/* What /proc says about a running process that bears on finding its files. */
#pragma once

#include "binary/file_access.h"

struct live_process {
	int folder_fd;	 /* in /proc, of a thread that has not exited */
	pid_t inner_pid; /* as the process knows itself */
	uid_t uid;
	struct file_access *access;
};

/* NULL if the process is gone, or is not ours to look at. `tid` is any of its threads. */
struct live_process *live_process_open(pid_t pid, pid_t tid);
void live_process_free(struct live_process *process);
DEFINE_AUTO(live_process)

/* When it was created, in whole seconds of the time of day; 0 if not known. */
time_t live_process_start_time(const struct live_process *process);

/* The runtime address of its program's entry point; 0 if not known. */
uint64_t live_process_entry(const struct live_process *process, bool is_32_bit);

/* Whether all `size` bytes at `runtime_addr` could be read. */
bool live_process_read(const struct live_process *process, uint64_t runtime_addr, void *bytes,
		       size_t size);
