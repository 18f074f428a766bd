/*
 * Source lines and inlined calls, from DWARF. Opening it lists only the units. A unit's functions
 * are listed when an address first falls in it, and a function's inlined calls likewise, so the
 * cost follows what was sampled, and each further address is a few binary searches. Of
 * compressed DWARF, only the expected units are kept, until an address falls outside them.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/idmap.h"
#include "base/intern.h"
#include "binary/dwarf/debug_file.h"
#include "binary/object.h"

/* All borrowed for the life of the debug information. */
struct debug_info_source {
	const struct elf_file *program;
	const struct elf_file *holder; /* of the DWARF: the program or its debug file */
	struct debug_search search;
	struct intern *names; /* receives every string that is handed out */
	/* Its keys are addresses in the functions that will most likely be asked about; or NULL. */
	const struct idmap *expected;
	bool may_download;
	bool with_data; /* load what describes variables too */
};

struct debug_info;

struct dwarf_preload;

/* NULL if there is none that can be read. Takes `preload`, which is the holder's or NULL. */
struct debug_info *debug_info_open(const struct debug_info_source *source,
				   struct dwarf_preload *preload);
void debug_info_free(struct debug_info *info);

/* Whether the further files that it has opened are as they were. True of NULL. */
bool debug_info_is_intact(const struct debug_info *info);

/* Whether dwz moved a part of it to a file that was not found. False of NULL. */
bool debug_info_lacks_shared_file(const struct debug_info *info);

Dwarf *debug_info_dwarf(const struct debug_info *info);

/* As object_source(). */
size_t debug_info_frames(struct debug_info *info, uint64_t addr,
			 struct source_frame frames[MAX_INLINE_DEPTH]);

/* As object_dwarf_function(). */
bool debug_info_function(struct debug_info *info, uint64_t addr, struct dwarf_function *out);
