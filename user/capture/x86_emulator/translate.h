/* Turns x86-64 instructions into the branch emulator's operations. */
#pragma once

#include "binary/x86/x86.h"
#include "bpf/x86/trace_op.h"

enum {
	MAX_OPS_PER_INSTRUCTION = 12
};

/*
 * Returns the number of operations, which is at least 1. The instruction's address is its place.
 * One that is not modelled makes its outputs unknown, or else ends the trace.
 * `displaced_ops` gets a bit for each whose imm is the instruction's displacement plus a constant.
 * Nothing else depends on the displacement, as long as that sum fits.
 */
size_t translate_instruction(const struct x86_instruction *instruction,
			     struct trace_op ops[MAX_OPS_PER_INSTRUCTION], uint16_t *displaced_ops);

/* An operation that goes on at `place`, leaving no record. */
struct trace_op translate_continuation(uint32_t place);
