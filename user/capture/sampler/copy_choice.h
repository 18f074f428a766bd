/*
 * Decides when BPF should copy a process's stack in place of walking it.
 *
 * Each frame of a walk must wait for the step of the one before. That takes a few nanoseconds if
 * the CPU used the step lately, and else a trip to memory, in which a copy moves about a kilobyte.
 * So a program whose stacks are short and never alike loses less to a copy, which the loader then
 * walks with warm caches, many at a time. Only the loader sees the frames either way, so it
 * chooses.
 */
#pragma once

#include "base/memory.h"

enum {
	SEEN_FRAME_BITS = 12
};

/* When frames were last seen. One serves all processes. It starts as zeros. */
struct frame_log {
	struct {
		uint16_t tag, sample;
	} slots[1 << SEEN_FRAME_BITS];
};

/* One process's. It starts as zeros. */
struct copy_choice {
	uint32_t max_bytes; /* stacks up to this size are best copied; 0 if none is */
	uint32_t cold_frames;
	uint16_t samples;
	bool is_ruled_out;
};

/* Takes some frames of the present sample. `salt` stands for the process. */
void copy_choice_add_frames(struct copy_choice *choice, struct frame_log *log, uint64_t salt,
			    const uint64_t *runtime_addrs, size_t count);

/*
 * Ends the sample, and returns whether max_bytes has changed. A copy that `fell_short` shows that
 * the process's stacks go on elsewhere, as Go's do, where only a walk can follow.
 */
bool copy_choice_end_sample(struct copy_choice *choice, bool fell_short);
