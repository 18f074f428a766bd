/*
 * The basic blocks of the code that a selection touches, with their time and their source lines.
 *
 * Where the profile has a symbol's code, all of its blocks are listed, cold ones too. They end at
 * every jump, call and return, and before every target, be it in the code or only in the records.
 * Elsewhere they come from the branch records alone, and a sampled address that no record covers is
 * a block by itself.
 */
#pragma once

#include "analysis/code/flow.h"

struct block {
	uint64_t start, limit; /* object addresses; `limit` is one past the end */
	uint64_t last;	       /* its last instruction; without code, its last byte known to run */
	uint64_t target;       /* of the direct jump that ends it; else 0 */
	const struct code *code; /* NULL if the profile has none for it */
	uint32_t object;	 /* objects */
	uint32_t function;	 /* functions: the symbol, whatever was inlined into it */

	/* Its distinct innermost frames. Their callers lead through inlining to `function`. */
	uint32_t first_frame, frame_count; /* in blocks->frames */
	uint32_t hot_frame;		   /* frames: that of its hottest instruction */

	/* Its span in the source of `function`, where inlined code counts as its call's line. */
	uint32_t file;			/* strings */
	uint32_t first_line, last_line; /* 0 if not known */

	struct weight weight; /* of the samples that fell in it */

	/* Passes in the branch records. Samples favour slow code, and so does this: see loops.h. */
	uint64_t seen;
	uint64_t timed; /* how many of `seen` carry cycles; if 0, `cycles` is not known */
	double cycles;	/* their sum; a record's cycles are shared among its blocks by size */

	bool falls_through; /* the block at `limit` can come next, at once or after a call */
};

struct blocks {
	struct flow *flow;
	struct block *items;   /* growable array, sorted by object and address; none overlap */
	uint32_t *frames;      /* growable array of the profile's frames */
	uint32_t *of_location; /* for each location that was sampled or in a record: its block, or
				  NO_ID */
};

/* Borrows the selection. Folded text yields no blocks. */
struct blocks *blocks_new(const struct selection *selection);
void blocks_free(struct blocks *blocks);
DEFINE_AUTO(blocks)

/* The index of the block that holds an address, or NO_ID. */
uint32_t blocks_find(const struct blocks *blocks, uint32_t object, uint64_t addr);

/* The indices of blocks that were sampled or seen, hottest first: a growable array to be freed. */
uint32_t *blocks_by_heat(const struct blocks *blocks);
