/* What bpfprof can be asked to do. Each prints its own errors, and returns the exit status. */
#pragma once

#include "base/log.h"
#include "cli/invocation.h"

typedef int action_fn(const struct invocation *call);

/* Records, saves and reports. */
action_fn action_record;

/* Reports on saved profiles or perf.data files. */
action_fn action_read;

/* Compares two files, or two lists of them. */
action_fn action_diff;

/* Says what this machine supports. Fails if it cannot record at all. */
action_fn action_doctor;

/* Prints the error, and returns `status`. */
static inline int action_fail(const struct error *err, int status)
{
	log_error("%s", err->message);
	return status;
}
