#include "capture/sampler/copy_choice.h"

#include "base/idmap.h"
#include "bpf/abi.h"

enum {
	WARM_SAMPLES = 16, /* for how long a frame's step is taken to stay in the CPU's caches */
	SAMPLES_PER_CHOICE = 16,

	/* A copy also costs the loader a walk, so it has to save the target half at least. */
	MIN_COLD_FRAMES = 16,
	BYTES_PER_COLD_FRAME = 512,
};

void copy_choice_add_frames(struct copy_choice *choice, struct frame_log *log, uint64_t salt,
			    const uint64_t *runtime_addrs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t hash = idmap_hash((runtime_addrs[i] ^ runtime_addrs[i] >> 7) + salt);
		__auto_type slot = &log->slots[hash >> (32 - SEEN_FRAME_BITS)];

		choice->cold_frames += slot->tag != (uint16_t)hash ||
				       (uint16_t)(choice->samples - slot->sample) > WARM_SAMPLES;
		slot->tag = hash;
		slot->sample = choice->samples;
	}
}

bool copy_choice_end_sample(struct copy_choice *choice, bool fell_short)
{
	uint32_t before = choice->max_bytes;

	choice->is_ruled_out |= fell_short;
	if (++choice->samples % SAMPLES_PER_CHOICE == 0) {
		uint32_t cold = TAKE_LEAVING(choice->cold_frames, 0) / SAMPLES_PER_CHOICE;

		choice->max_bytes =
			cold < MIN_COLD_FRAMES
				? 0
				: MIN(rounddown(cold * BYTES_PER_COLD_FRAME, PAGE_BYTES),
				      MAX_STACK_PART);
	}
	if (choice->is_ruled_out)
		choice->max_bytes = 0;
	return choice->max_bytes != before;
}
