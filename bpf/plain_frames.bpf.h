/*
 * The walk's inner loop, for frames whose steps are plain and cached. A run of those takes a
 * fraction of the time of unwind_step(), which does the rest.
 */
#pragma once

#include "bpf/sampler.bpf.h"

enum {
	PLAIN_RUN = 16
};

enum plain_stop {
	PLAIN_GOES_ON,
	PLAIN_AT_ROOT,
	PLAIN_STUCK, /* at a frame that needs unwind_step() */
};

/* A register's value in the caller, given its field of a step and the words below the CFA. */
static __always_inline __u64 restore_pushed(__u64 value, const __u64 *pushed, __u64 field)
{
	__u64 saved = pushed[field ^ STEP_SAVED_MASK];

	return saved ^ ((saved ^ value) & all_ones_if_zero(field));
}

static __always_inline bool can_walk_plainly(const struct sampler *sampler)
{
	const struct unwind_cursor *cursor = &sampler->walk.cursor;
	bool is_leaf = sampler->word_count == sampler->record.kernel_depth;

	return cursor->known_regs & REG_BIT(ROLE_FP) && (cursor->ip_is_return || is_leaf) &&
	       cursor->word_size == sizeof(__u64);
}

/* Holds the words that a frame pushed below its CFA, and the rest of their page. */
static __always_inline bool window_load_frame(struct stack_window *window, __u64 cfa)
{
	return window_load(window, cfa - PUSHED_BYTES, PUSHED_BYTES + -cfa % PAGE_BYTES);
}

static __always_inline void end_run(struct sampler *sampler, __u64 count, __u64 ip, __u64 sp,
				    __u64 steps_seen)
{
	struct unwind_cursor *cursor = &sampler->walk.cursor;
	__u32 kept = REG_BIT(ROLE_SP) | REG_BIT(ROLE_FP) | REG_BIT(ROLE_BASE);
	__u32 restored = REG_BIT(ROLE_BASE) &
			 ~all_ones_if_zero(steps_seen >> STEP_BASE_SHIFT & STEP_SAVED_MASK);

	sampler->word_count += count;
	cursor->state.ip = ip;
	cursor->state.regs[ROLE_SP] = sp;
	cursor->known_regs = (cursor->known_regs & kept) | restored;
	cursor->ip_is_return = true;
}

/* Steps over such frames, as far as the stack's window reaches. Returns an enum plain_stop. */
GLOBAL int walk_plain_frames(struct sampler *sampler)
{
	if (!sampler || !can_walk_plainly(sampler))
		return PLAIN_STUCK;

	__u64 *regs = sampler->walk.cursor.state.regs, at = sampler->word_count;
	if (at >= MAX_FRAMES - PLAIN_RUN)
		return PLAIN_STUCK;

	/* `frame` is SP, less PUSHED_BYTES, as an offset in the window. */
	__u64 origin = sampler->stack.start + PUSHED_BYTES, frame = regs[ROLE_SP] - origin, caller;
	__u64 ip = sampler->walk.cursor.state.ip, addr = ip - sampler->walk.cursor.ip_is_return;
	__u64 *word = &sampler->words[at], count = 0, step, steps_seen = 0;
	__u64 limit = sampler->stack.size ? sampler->stack.size - PUSHED_BYTES + 1 : 0;
#pragma nounroll
	for (; count < PLAIN_RUN; count++) {
		step = step_cache_find_at(&sampler->steps, step_hash(sampler->salt, addr),
					  frame + origin);

		__u64 size = step & STEP_CFA_MASK << STEP_CFA_SHIFT;
		caller = (step >> STEP_FROM_FP_SHIFT ? regs[ROLE_FP] - origin : frame) + size;
		word[count] = ip;
		if (!size || caller >= limit)
			break;
		frame = caller;
		barrier_var(frame); /* Linux 6.1 takes no bound from `limit`, so keep the mask */
		const __u64 *pushed = (const __u64 *)&sampler->stack.bytes[frame % PAGE_BYTES];
		ip = pushed[STEP_SAVED_MASK];
		addr = ip - 1;
		regs[ROLE_FP] = restore_pushed(regs[ROLE_FP], pushed,
					       step >> STEP_FP_SHIFT & STEP_SAVED_MASK);
		regs[ROLE_BASE] = restore_pushed(regs[ROLE_BASE], pushed,
						 step >> STEP_BASE_SHIFT & STEP_SAVED_MASK);
		steps_seen |= step;
	}
	if (count)
		end_run(sampler, count, ip, frame + origin, steps_seen);
	if (count == PLAIN_RUN)
		return PLAIN_GOES_ON;
	if (step == STEP_ROOT) {
		sampler->word_count++;
		return PLAIN_AT_ROOT;
	}
	return step_cfa_words(step) && window_load_frame(&sampler->stack, caller + origin)
		       ? PLAIN_GOES_ON
		       : PLAIN_STUCK;
}
