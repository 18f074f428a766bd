/*
 * Unwind rows for the code that linkers and C libraries leave undescribed, or describe wrongly:
 * PLTs, the entry point, the bottom of a coroutine, a signal's return. Each is recognised by its
 * instructions, which the architecture's table knows.
 */
#pragma once

#include "binary/unwind/unwind_builder.h"

enum {
	/* No stub changes a rule this far away, so a window is right but for this much at each end.
	 */
	UNWIND_STUB_REACH = 320,
	PLT_SECTION_COUNT = 4,
};

/* What is looked up once for a file. */
struct unwind_stubs {
	struct elf_extent plts[PLT_SECTION_COUNT];
	bool may_hold_c_library;
};

struct unwind_stubs unwind_stubs_find(const struct elf_layout *layout);

/* Comes after the sources that describe whole functions. */
void unwind_stubs_compile(const struct unwind_stubs *stubs, struct unwind_builder *builder);
