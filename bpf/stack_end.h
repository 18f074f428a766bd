/* Why a walk of a stack ended. These values are saved in profiles. */
#pragma once

#include <stdbool.h>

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

static inline bool stack_is_complete(enum stack_end end)
{
	return end <= STACK_KERNEL_ONLY;
}

static inline bool stack_is_cut(enum stack_end end)
{
	return end > STACK_UNCHECKED;
}
