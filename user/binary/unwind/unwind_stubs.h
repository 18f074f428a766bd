/*
 * Unwind rows for the x86 code that linkers and C libraries leave undescribed: PLTs, the entry
 * point, the bottom of a coroutine, a signal's return. Each is recognised by its instructions.
 */
#pragma once

#include "binary/unwind/unwind_builder.h"

/* Comes after the sources that describe whole functions. */
void unwind_stubs_compile(struct unwind_builder *builder);
