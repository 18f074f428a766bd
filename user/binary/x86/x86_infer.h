/*
 * Unwind rows worked out from x86-64 instructions, for code that was built with neither unwind data
 * nor frame pointers, as musl is.
 *
 * A trial guesses the frame at one address and follows every jump from there, as far as the next
 * calls. Its rows are kept only if nothing contradicts the guess and something bears it out: a
 * return with an empty frame, a jump into code already known, or a call with the stack aligned as
 * the ABI demands. What follows a call is a trial of its own, because the call may never return.
 */
#pragma once

#include "binary/unwind/unwind_builder.h"

/* Adds the rows of code that lies between described functions. What stays in doubt gets none. */
void x86_infer_rows(struct unwind_builder *builder, struct code_span code);
