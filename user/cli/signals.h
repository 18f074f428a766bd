/* The signals that would otherwise kill us with a recording unsaved. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Makes a closed pipe and a file size limit into write errors. A command does not inherit this. */
void signals_survive_write_errors(void);

/* While this is held, SIGINT, SIGTERM and SIGHUP only make `fd` readable. */
struct stop_signals {
	int fd;
	sigset_t earlier_mask;
};

struct stop_signal {
	int number;
	bool is_from_terminal; /* the command, in our process group, has had it too */
};

/* Call before starting any thread. `fd` is negative on failure, with errno set. */
struct stop_signals stop_signals_hold(void);

/* Forgets any that are pending. Does nothing if `fd` is negative. */
void stop_signals_release(struct stop_signals *signals);

/* The number is 0 if none is pending. */
struct stop_signal stop_signals_take(const struct stop_signals *signals);
