/*
 * One step from a frame to its caller, compiled both into the BPF program and into the walker in
 * user space. The file that includes this first names its own type stack_memory, and defines
 * stack_read().
 */
#pragma once

#include "bpf/abi.h"

/* Reads a word of `size` bytes. */
static bool stack_read(stack_memory *memory, __u64 addr, __u32 size, __u64 *word);

#define STEP_DONE STACK_END_COUNT /* the cursor is at the caller */

enum {
	MAX_FRAME_POINTER_GAP = 1 << 20,
};

SHARED_INLINE bool cursor_reg(const struct unwind_cursor *cursor, __u32 reg, __u64 *value)
{
	reg %= REG_SLOTS;
	*value = cursor->state.regs[reg];
	return cursor->known_regs & REG_BIT(reg);
}

/* Finds the caller's value of `reg`. */
SHARED_INLINE bool recover(const struct unwind_cursor *cursor, stack_memory *memory, __u64 cfa,
			   __u32 reg, __u32 place, __s64 offset, __u64 *value)
{
	__u64 base = cfa;

	if (place != PLACE_AT_CFA) {
		if (place == PLACE_SAME || place == PLACE_IN_REG)
			return cursor_reg(cursor, place == PLACE_SAME ? reg : offset, value);
		if (place == PLACE_NOWHERE ||
		    !cursor_reg(cursor, place == PLACE_AT_SP ? ROLE_SP : ROLE_FP, &base))
			return false;
	}
	return stack_read(memory, base + offset, cursor->word_size, value);
}

SHARED_INLINE enum stack_end enter_caller(struct unwind_cursor *cursor, __u64 ip, __u64 sp,
					  bool is_return)
{
	cursor->state.ip = ip;
	cursor->state.regs[ROLE_SP] = sp;
	cursor->ip_is_return = is_return;
	return could_be_code(ip) ? STEP_DONE : STACK_BAD_FRAME;
}

SHARED_INLINE enum stack_end step_by_rule(struct unwind_cursor *cursor,
					  const struct unwind_rule *rule, stack_memory *memory)
{
	__u32 known = REG_BIT(ROLE_SP);
	__u64 cfa, ip, fp = 0, base_reg = 0;

	if (rule->flags & UNWIND_CLONE && cursor_reg(cursor, ROLE_RESULT, &cfa) && cfa == 0)
		return STACK_ROOT;
	if (!cursor_reg(cursor, rule->cfa_reg, &cfa))
		return STACK_UNSUPPORTED;
	cfa += rule->cfa_offset;
	if (rule->flags & UNWIND_DEREF) {
		if (!stack_read(memory, cfa, cursor->word_size, &cfa))
			return STACK_UNREADABLE;
		cfa += rule->cfa_addend;
	}

	/* In the order that compilers lay them out, so that a page is read only once. */
	if (recover(cursor, memory, cfa, ROLE_BASE, rule->base_place, rule->base_offset, &base_reg))
		known |= REG_BIT(ROLE_BASE);
	if (recover(cursor, memory, cfa, ROLE_FP, rule->fp_place, rule->fp_offset, &fp))
		known |= REG_BIT(ROLE_FP);
	if (!recover(cursor, memory, cfa, ROLE_SP, rule->ra_place, rule->ra_offset, &ip))
		return rule->ra_place == PLACE_IN_REG ? STACK_UNSUPPORTED : STACK_UNREADABLE;

	cursor->state.regs[ROLE_BASE] = base_reg;
	cursor->state.regs[ROLE_FP] = fp;
	cursor->known_regs = known;
	return enter_caller(cursor, ip, cfa, !(rule->flags & UNWIND_SIGNAL));
}

SHARED_INLINE enum stack_end step_by_frame_pointer(struct unwind_cursor *cursor,
						   stack_memory *memory)
{
	__u32 word_size = cursor->word_size;
	__u64 frame, fp, ip;

	if (!cursor_reg(cursor, ROLE_FP, &frame) || frame & (word_size - 1) ||
	    frame - cursor->state.regs[ROLE_SP] > MAX_FRAME_POINTER_GAP)
		return STACK_NO_RULE;
	if (!stack_read(memory, frame, word_size, &fp) ||
	    !stack_read(memory, frame + word_size, word_size, &ip))
		return STACK_UNREADABLE;

	cursor->state.regs[ROLE_FP] = fp;
	cursor->known_regs = REG_BIT(ROLE_SP) | REG_BIT(ROLE_FP);
	return enter_caller(cursor, ip, frame + word_size + word_size, true);
}

/* Returns STEP_DONE, or why the walk ends at this frame. */
SHARED_INLINE enum stack_end unwind_step(struct unwind_cursor *cursor,
					 const struct unwind_rule *rule, stack_memory *memory)
{
	if (rule->kind == UNWIND_CFA)
		return step_by_rule(cursor, rule, memory);
	if (rule->kind == UNWIND_NO_RULE)
		return step_by_frame_pointer(cursor, memory);
	return rule->kind == UNWIND_ROOT ? STACK_ROOT : STACK_UNSUPPORTED;
}
