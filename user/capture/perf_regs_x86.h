/* The x86 registers of a perf sample. */
#pragma once

#include "capture/event.h"

/*
 * Sets the copy's registers and its address from one value for each bit of `mask`. False if the
 * mask is not one of x86, or lacks the instruction or stack pointer.
 */
bool perf_regs_x86_decode(uint64_t mask, const uint64_t *values, bool is_32_bit,
			  struct stack_copy *copy);
