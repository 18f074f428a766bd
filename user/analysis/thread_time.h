/* How threads' time divides between running and being blocked. */
#pragma once

#include "analysis/selection.h"

struct thread_time {
	struct weight on_cpu;
	uint64_t blocked_ns;
	uint32_t thread; /* threads: its last name */
};

/* For a selection that has blocked time: a growable array to be freed, longest blocked first. */
struct thread_time *thread_times(const struct selection *selection);

/*
 * The CPU time behind some of a selection's samples. False unless its event is a clock. The number
 * of samples is no guide with a counter: the kernel aims its period at so many samples a second of
 * elapsed time, so a thread that runs in bursts gets more of them for each second that it runs.
 */
bool thread_time_on_cpu(const struct selection *selection, struct weight weight, uint64_t *cpu_ns);

static inline double thread_time_blocked_percent(uint64_t cpu_ns, uint64_t blocked_ns)
{
	return blocked_ns ? 100.0 * (double)blocked_ns / ((double)cpu_ns + (double)blocked_ns) : 0;
}
