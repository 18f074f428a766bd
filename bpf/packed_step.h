/*
 * An unwind rule in 20 bits, which is how BPF keeps it. Nearly every frame that a compiler makes is
 * plain: its CFA is SP or FP plus a constant, the return address lies just below that, and any
 * saved FP and base register are among the next seven words. A plain step holds those few numbers.
 * A step whose CFA field is 0 is one of enum special_step.
 */
#pragma once

#include "bpf/unwind_rule.h"

enum {
	STEP_BITS = 20,
	STEP_MASK = (1 << STEP_BITS) - 1,

	/* A saved register's field counts words down from the return address; 0 if it is unchanged.
	 */
	STEP_SAVED_MASK = 7,
	STEP_BASE_SHIFT = 0,
	STEP_CFA_SHIFT = 3, /* in words, so that for 64-bit code the field in place is in bytes */
	STEP_CFA_MASK = (1 << 13) - 1,
	STEP_FP_SHIFT = 16,
	STEP_FROM_FP_SHIFT = 19,
};

enum special_step {
	STEP_UNKNOWN, /* no rule has been published */
	STEP_NO_RULE,
	STEP_ROOT,
	STEP_NO_FILE, /* the binary was not found, so its frame pointers could only be guessed at */
	STEP_FIRST_WHOLE, /* plus an index among the whole rules that are kept beside the step */
};

SHARED_INLINE __u32 step_cfa_words(__u32 step)
{
	return step >> STEP_CFA_SHIFT & STEP_CFA_MASK;
}

SHARED_INLINE bool step_is_whole_rule(__u32 step)
{
	return step - STEP_FIRST_WHOLE <= STEP_SAVED_MASK - STEP_FIRST_WHOLE;
}

/* For a plain step, STEP_NO_RULE or STEP_ROOT. It has no branch, which spares the verifier. */
SHARED_INLINE void step_unpack(__u32 step, __s32 word_size, struct unwind_rule *rule)
{
	__s32 fp = step >> STEP_FP_SHIFT & STEP_SAVED_MASK;
	__s32 base = step >> STEP_BASE_SHIFT & STEP_SAVED_MASK;
	__s32 has_fp = (fp + STEP_SAVED_MASK) / 8U, has_base = (base + STEP_SAVED_MASK) / 8U;

	_Static_assert(PLACE_SAME == 0 && ROLE_FP == ROLE_SP - 1, "arithmetic picks among them");
	*rule = (struct unwind_rule){
		.kind = step_cfa_words(step) ? UNWIND_CFA
			: step == STEP_ROOT  ? UNWIND_ROOT
					     : UNWIND_NO_RULE,
		.cfa_reg = ROLE_SP - (step >> STEP_FROM_FP_SHIFT),
		.cfa_offset = (__s32)step_cfa_words(step) * word_size,
		.ra_place = PLACE_AT_CFA,
		.ra_offset = (__s16)-word_size,
		.fp_place = has_fp * PLACE_AT_CFA,
		.fp_offset = (__s16)(-(fp + has_fp) * word_size),
		.base_place = has_base * PLACE_AT_CFA,
		.base_offset = (__s16)(-(base + has_base) * word_size),
	};
}

/* Returns false if the field cannot say where the register is. */
SHARED_INLINE bool step_pack_saved(__u32 place, __s32 offset, __s32 word_size, __u32 *field)
{
	*field = place == PLACE_SAME ? 0 : -offset / word_size - 1;
	return place == PLACE_SAME ||
	       (place == PLACE_AT_CFA && offset % word_size == 0 && *field - 1 < STEP_SAVED_MASK);
}

/* Returns STEP_UNKNOWN for a rule that has to be kept whole. */
SHARED_INLINE __u32 step_pack(const struct unwind_rule *rule)
{
	__s32 word_size = rule->flags & UNWIND_32_BIT ? 4 : 8;
	__u32 cfa_words = rule->cfa_offset / word_size, fp, base;

	if (rule->kind == UNWIND_NO_RULE || rule->kind == UNWIND_ROOT)
		return rule->kind == UNWIND_ROOT ? STEP_ROOT : STEP_NO_RULE;
	if (rule->kind != UNWIND_CFA || rule->flags & ~UNWIND_32_BIT ||
	    (rule->cfa_reg != ROLE_SP && rule->cfa_reg != ROLE_FP) ||
	    rule->cfa_offset % word_size || cfa_words - 1 >= STEP_CFA_MASK ||
	    rule->ra_place != PLACE_AT_CFA || rule->ra_offset != -word_size ||
	    !step_pack_saved(rule->fp_place, rule->fp_offset, word_size, &fp) ||
	    !step_pack_saved(rule->base_place, rule->base_offset, word_size, &base))
		return STEP_UNKNOWN;
	return (rule->cfa_reg == ROLE_FP) << STEP_FROM_FP_SHIFT | fp << STEP_FP_SHIFT |
	       cfa_words << STEP_CFA_SHIFT | base << STEP_BASE_SHIFT;
}
