/*
 * The launched command. Its process is forked first and then waits, so that it can be recorded from
 * its first instruction, and inherits none of the signal masks and limits that recording sets.
 */
#pragma once

#include "base/error.h"
#include "cli/invoker.h"

struct child_config {
	char *const *command;
	const struct invoker *user; /* NULL to stay who we are */
	int stdout_fd;
	bool leaves_terminal; /* it cannot read or open ours, but still gets its signals */
};

struct child;

/* Call before starting any thread. */
int child_fork(const struct child_config *config, struct child **out, struct error *err);

/* Waits for the process to exit. One that was never released does so without running anything. */
void child_free(struct child *child);
DEFINE_AUTO(child)

pid_t child_pid(const struct child *child);

/* Lets it run the command. If it cannot, its status is 126 or 127. */
int child_release(struct child *child, struct error *err);

/* Sends a signal, unless that is 0, and gives the command a moment to exit. */
void child_interrupt(struct child *child, int signal);

/* Waits for it to exit, if it has not yet, and gives its status as a shell would. */
int child_wait(struct child *child);
