/* Tells when every one of some processes and threads has exited. All zeros is an empty watch. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct exit_watch {
	int *pidfds; /* growable arrays, of those not yet seen to exit */
	pid_t *tids;
};

int exit_watch_add_process(struct exit_watch *watch, pid_t pid, struct error *err);

/* Only Linux 6.9 has descriptors for threads, so their exits are found by asking. */
void exit_watch_add_thread(struct exit_watch *watch, pid_t tid);

/* Readable when it is time to ask again; -1 if there is no process to wait for. */
int exit_watch_fd(const struct exit_watch *watch);
bool exit_watch_is_over(struct exit_watch *watch);

void exit_watch_clear(struct exit_watch *watch);
