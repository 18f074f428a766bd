/* How to get from a frame to its caller, and why a walk ended. Shared by BPF and the loader. */
#pragma once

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
	PLACE_AT_BP,   /* in memory at this frame's BP + offset */
	PLACE_IN_REG,  /* in the enum cpu_reg that offset names */
	PLACE_NOWHERE, /* lost */
};

enum unwind_flag {
	UNWIND_DEREF = 1,  /* CFA = *(cfa_reg + cfa_offset) + cfa_addend */
	UNWIND_SIGNAL = 2, /* the caller was interrupted: its IP is no return address */
	UNWIND_32_BIT = 4, /* words are 4 bytes */
	UNWIND_CLONE = 8,  /* just after clone: the new thread, whose AX is 0, has no caller */
};

/* The CFA is the caller's SP. Without UNWIND_DEREF it is cfa_reg + cfa_offset. */
struct unwind_rule {
	__s32 cfa_offset;
	__s16 ra_offset, bp_offset, bx_offset;
	__u8 ra_place, bp_place, bx_place; /* enum unwind_place */
	__u8 cfa_reg;			   /* enum cpu_reg */
	__u8 cfa_addend;
	__u8 kind : 4;	/* enum unwind_kind */
	__u8 flags : 4; /* enum unwind_flag */
};

_Static_assert(sizeof(struct unwind_rule) == 16, "no hidden padding");

/* These values are saved in profiles. */
enum stack_end {
	STACK_ROOT,	   /* complete: reached the outermost frame */
	STACK_KERNEL_ONLY, /* complete: a kernel thread, or a process between address spaces */
	STACK_UNCHECKED,   /* from a source that does not say whether it is whole */
	STACK_TOO_DEEP,
	STACK_UNREADABLE,  /* stack memory was not resident */
	STACK_COPY_SHORT,  /* went past the end of the copied stack */
	STACK_BAD_FRAME,   /* led outside code, or not toward the root */
	STACK_NO_RULE,	   /* no unwind data and no frame pointer, or the binary is missing */
	STACK_UNSUPPORTED, /* a rule that cannot be followed */
	STACK_REMAPPED,	   /* the code under a frame was replaced before BPF knew */
	STACK_CUT,	   /* by a source that does not say why */
	STACK_END_COUNT,
};

SHARED_INLINE bool stack_is_complete(enum stack_end end)
{
	return end <= STACK_KERNEL_ONLY;
}

SHARED_INLINE bool stack_is_cut(enum stack_end end)
{
	return end > STACK_UNCHECKED;
}
