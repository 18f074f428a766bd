/* Follows the layout of a function's frame through its x86-64 instructions, one at a time. */
#pragma once

#include "binary/x86/x86.h"
#include "bpf/unwind_rule.h"

enum {
	DEPTH_UNKNOWN = INT32_MIN,
	SLOT_LOST = -1,
};

/* Depths are bytes below the return address. All zeros is the state on entry to a function. */
struct x86_frame {
	int32_t depth; /* of the stack pointer; may be DEPTH_UNKNOWN if there is a frame pointer */
	/* The depth at which the caller's register is saved; 0 if it is untouched, or SLOT_LOST. */
	int8_t bp_slot, bx_slot;
	int8_t other_slot; /* takes the changes to registers that no rule needs */
	bool has_frame_pointer;
};

/* False if the return address can no longer be found. A call is taken to have returned. */
bool x86_frame_step(struct x86_frame *frame, const struct x86_instruction *instruction);

struct unwind_rule x86_frame_rule(const struct x86_frame *frame);

/* The rule of code that has `depth` bytes on the stack below its return address. */
static inline struct unwind_rule x86_rule_at_depth(unsigned word_size, int32_t depth)
{
	return (struct unwind_rule){
		.kind = UNWIND_CFA,
		.flags = word_size == 4 ? UNWIND_32_BIT : 0,
		.cfa_reg = CPU_SP,
		.cfa_offset = depth + (int32_t)word_size,
		.ra_place = PLACE_AT_CFA,
		.ra_offset = (int16_t)-word_size,
	};
}
