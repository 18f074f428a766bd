/* What stays the same of an x86 instruction from one build to the next. */
#pragma once

#include "binary/x86/x86.h"

/* As the `shape` of struct arch. */
bool x86_shape(const struct arch *arch, struct code_span span, uint64_t addr, uint64_t load_base,
	       struct instruction_shape *out);
