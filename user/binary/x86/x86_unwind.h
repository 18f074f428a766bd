/* How x86 code that has no call frame information is unwound: its stubs, Go's frames, the rest. */
#pragma once

#include "binary/unwind/unwind_arch.h"

extern const struct arch_unwind x86_64_unwind, x86_32_unwind;
