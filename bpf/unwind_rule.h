/* How to get from a frame to its caller. Shared by BPF and the loader. */
#pragma once

#include "bpf/stack_end.h"
#include "bpf/types.h"

enum unwind_kind {
	UNWIND_NO_RULE,	    /* nothing describes this code: follow the frame pointer */
	UNWIND_CFA,	    /* the fields of the rule say how */
	UNWIND_ROOT,	    /* the outermost frame of a thread or coroutine */
	UNWIND_UNSUPPORTED, /* described in a way that a rule cannot hold */
};

/* Where the caller's value of a register is. */
enum unwind_place {
	PLACE_SAME,    /* still in the register */
	PLACE_AT_CFA,  /* in memory at CFA + offset */
	PLACE_AT_SP,   /* in memory at this frame's SP + offset */
	PLACE_AT_FP,   /* in memory at this frame's FP + offset */
	PLACE_IN_REG,  /* in the register whose slot offset names */
	PLACE_NOWHERE, /* lost */
};

enum unwind_flag {
	UNWIND_DEREF = 1,  /* CFA = *(cfa_reg + cfa_offset) + cfa_addend */
	UNWIND_SIGNAL = 2, /* the caller was interrupted: its IP is no return address */
	UNWIND_32_BIT = 4, /* words are 4 bytes */
	UNWIND_CLONE = 8,  /* just after clone: the new thread, whose result is 0, has no caller */
};

/* The CFA is the caller's SP. Without UNWIND_DEREF it is cfa_reg + cfa_offset. */
struct unwind_rule {
	__s32 cfa_offset;
	__s16 ra_offset, fp_offset, base_offset;
	__u8 ra_place, fp_place, base_place; /* enum unwind_place */
	__u8 cfa_reg;			     /* its slot */
	__u8 cfa_addend;
	__u8 kind : 4;	/* enum unwind_kind */
	__u8 flags : 4; /* enum unwind_flag */
};

_Static_assert(sizeof(struct unwind_rule) == 16, "no hidden padding");
