/* Which lines of an old source file are which of the new one, from a hash of each line. */
#pragma once

#include "base/error.h"
#include "base/idmap.h"

struct line_hashes {
	const uint32_t *hashes;
	size_t count;
};

/* Lines count from 0 here. Index 0 is the old file, and 1 the new. */
struct line_map {
	uint32_t *partners[2]; /* for each line: the same line in the other file, or NO_ID */
	uint32_t *edits[2];    /* for each without one: a number shared with what replaced it */
};

/* Lines that moved keep their partners. Fails only if libgit2 does, or cannot be loaded. */
int line_map_init(struct line_map *map, const struct line_hashes files[2], struct error *err);
void line_map_clear(struct line_map *map);
#define AUTO_LINE_MAP __attribute__((cleanup(line_map_clear)))
