/* Unwind rows for x86 Go code, from the frame sizes in its function table. */
#pragma once

#include "binary/unwind/unwind_builder.h"

/* Adds what the table still lacks. Does nothing for a file without Go code. */
void unwind_go_compile(struct unwind_builder *builder);
