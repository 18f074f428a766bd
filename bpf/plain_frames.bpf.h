/*
 * The walk's inner loop. Nearly every frame that a compiler makes is plain: its CFA is SP or BP
 * plus a constant, with the return address and any saved BP and BX pushed just below. Runs of those
 * take a fraction of the time of unwind_step(), which does the rest.
 */
#pragma once

#include "bpf/sampler.bpf.h"
#include "bpf/unwind_step.h"

enum {
	PLAIN_RUN = 16,
	NOT_PLAIN = 0xffff, /* a CFA offset that leaves every page */
};

/* A register that is not saved is "restored" into AX, whose value no caller knows. */
static __always_inline bool plain_restore(struct plain_step *step, struct plain_restore *restore,
					  enum reg_role reg, __u32 place, __s32 offset)
{
	bool is_pushed = place == PLACE_AT_CFA && offset >= -PUSHED_BYTES && offset < 0 &&
			 offset % sizeof(__u64) == 0;

	restore->from = is_pushed ? PUSHED_BYTES + offset : 0;
	restore->to = (is_pushed ? reg : ROLE_RESULT) * sizeof(__u64);
	step->restored_regs |= is_pushed << reg;
	return is_pushed || place == PLACE_SAME;
}

GLOBAL int plain_step_make(struct plain_step *step, const struct unwind_rule *rule)
{
	if (!step || !rule)
		return 0;

	*step = (struct plain_step){ .cfa_offset = NOT_PLAIN,
				     .is_from_bp = rule->cfa_reg == ROLE_FP };
	if (rule->kind == UNWIND_CFA && !rule->flags && (__u32)rule->cfa_offset < NOT_PLAIN &&
	    (rule->cfa_reg == ROLE_SP || rule->cfa_reg == ROLE_FP) &&
	    rule->ra_place == PLACE_AT_CFA && rule->ra_offset == -(int)sizeof(__u64) &&
	    plain_restore(step, &step->bp, ROLE_FP, rule->fp_place, rule->fp_offset) &&
	    plain_restore(step, &step->bx, ROLE_BASE, rule->base_place, rule->base_offset))
		step->cfa_offset = rule->cfa_offset;
	return 0;
}

static __always_inline void restore_pushed(__u64 *regs, const __u8 *pushed,
					   const struct plain_restore *restore)
{
	*(__u64 *)((__u8 *)regs + (restore->to & (REG_SLOTS - 1) * sizeof(__u64))) =
		*(const __u64 *)(pushed + (restore->from & (PUSHED_BYTES - sizeof(__u64))));
}

/* Steps over frames that are plain, cached, and within the page in hand. Returns how many. */
GLOBAL int walk_plain_frames(struct sampler *sampler)
{
	if (!sampler)
		return 0;

	struct unwind_cursor *cursor = &sampler->walk.cursor;
	__u64 *regs = cursor->state.regs;
	__u64 at = sampler->word_count, last = sampler->stack.size - PUSHED_BYTES;
	if (at > MAX_FRAMES - PLAIN_RUN || last > PAGE_BYTES - PUSHED_BYTES ||
	    !(cursor->known_regs & REG_BIT(ROLE_FP)) || !cursor->ip_is_return)
		return 0;

	/* `frame` is SP, less PUSHED_BYTES, as an offset in the page. */
	__u64 origin = sampler->stack.start + PUSHED_BYTES, frame = regs[ROLE_SP] - origin;
	__u64 ip = cursor->state.ip, *word = &sampler->words[at];
	int count = 0;
#pragma nounroll
	for (; count < PLAIN_RUN; count++) {
		__u64 key = rule_cache_key(sampler, ip - 1);
		const struct cached_rule *cached = rule_cache_entry(sampler, key);
		barrier_var(cached); /* or clang works the address out again for each field */
		const struct plain_step *step = &cached->plain;
		__u64 caller =
			(step->is_from_bp ? regs[ROLE_FP] - origin : frame) + step->cfa_offset;

		if (cached->key != key || caller > last)
			break;
		frame = caller;
		*word++ = ip;
		barrier_var(frame); /* Linux 6.1 takes no bound from `last`, so keep the mask */
		const __u8 *pushed = &sampler->stack.bytes[frame % PAGE_BYTES];
		ip = *(const __u64 *)(pushed + PUSHED_BYTES - sizeof(__u64));
		restore_pushed(regs, pushed, &step->bp);
		restore_pushed(regs, pushed, &step->bx);
		cursor->known_regs |= step->restored_regs;
	}
	sampler->word_count += count;
	cursor->state.ip = ip;
	regs[ROLE_SP] = frame + origin;
	return count;
}
