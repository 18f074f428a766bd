/*
 * The two ends of a recording of blocked time, which the rings do not cover: the threads that were
 * blocked before it began, and the sums that the kernel has yet to send when it ends. Both are
 * turned into the records that the rings would have carried.
 */
#pragma once

#include "capture/live/bpf_programs.h"
#include "capture/live/drain.h"

void sleepers_add_stacks(const struct bpf_programs *programs, struct drain *drain);

/* A wait that is still going on is taken to end at `end_ns`. */
void sleepers_add_sums(const struct bpf_programs *programs, uint64_t end_ns, struct drain *drain);
