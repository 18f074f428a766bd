/* What became of the source line of each frame: kept, even if moved, or edited. */
#pragma once

#include "analysis/diff/diff.h"

struct line_fate {
	uint64_t token; /* equal for a line and what it became, in one function; 0 if not known */
	uint32_t hash;	/* of its text */
	bool is_edited;
};

/* A source line is the string id of its path, paired with its number. */
static inline uint64_t line_of_frame(const struct frame *frame)
{
	return idmap_pair(frame->file, frame->line);
}

struct diff_lines {
	struct line_fate *fates[SIDE_COUNT]; /* for each frame */
	struct idmap
		edited[SIDE_COUNT]; /* the lines that were edited, with code or not, unless blank */
};

/* `user`'s rights open the trees that the diff's options name. */
int diff_lines_new(const struct diff *diff, const struct identity *user, struct diff_lines **out,
		   struct error *err);
void diff_lines_free(struct diff_lines *lines);
DEFINE_AUTO(diff_lines)
