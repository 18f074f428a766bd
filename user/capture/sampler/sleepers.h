/*
 * What the rings do not carry of a recording of blocked time: the threads that were blocked before
 * it began, and the sums that the kernel is slow to send or has yet to send when it ends. These are
 * turned into the records that the rings would have carried.
 */
#pragma once

#include "base/idmap.h"
#include "capture/live/drain.h"
#include "capture/sampler/bpf_programs.h"

void sleepers_add_stacks(const struct bpf_programs *programs, struct drain *drain);

/* A wait that is still going on is taken to end at `end_ns`. */
void sleepers_add_sums(const struct bpf_programs *programs, uint64_t end_ns, struct drain *drain);

/*
 * Adds the sums of the stacks that no thread can wait in again, as their epochs are not among the
 * keys of `live_epochs`. The kernel would keep each, and we its binaries, until its slot is needed.
 */
void sleepers_add_stale_sums(const struct bpf_programs *programs, const struct idmap *live_epochs,
			     struct drain *drain);
