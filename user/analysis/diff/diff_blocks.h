/*
 * The basic blocks of two sides, paired: by address within one build, else through their source
 * lines, else by their instructions. A compiler may split, merge or copy a block, so a pair can
 * hold several on either side.
 */
#pragma once

#include "analysis/code/blocks.h"
#include "analysis/diff/diff_lines.h"

enum block_status {
	BLOCK_UNCHANGED,
	BLOCK_CHANGED,
	BLOCK_NEW,
	BLOCK_GONE,
};

enum block_basis {
	BASIS_ADDRESS,
	BASIS_LINES,
	BASIS_INSTRUCTIONS,
};

struct block_pair {
	uint32_t *blocks[SIDE_COUNT]; /* growable arrays, hottest first; one may be empty */
	uint64_t *edits[SIDE_COUNT];  /* growable arrays of its source lines that were edited */
	struct weight weights[SIDE_COUNT];
	enum block_status status;
	enum block_basis basis;
	bool is_recompiled; /* its instructions differ */
};

struct diff_blocks {
	const struct diff *diff;
	struct diff_lines *lines;
	struct blocks *sides[SIDE_COUNT];
	struct block_pair *pairs; /* growable array */
	/* For each block. None if it was never seen to run, or there is nothing to pair it by. */
	uint32_t *pair_of_block[SIDE_COUNT];
};

/* Borrows the diff. */
int diff_blocks_new(const struct diff *diff, const struct identity *user, struct diff_blocks **out,
		    struct error *err);
void diff_blocks_free(struct diff_blocks *blocks);
DEFINE_AUTO(diff_blocks)

/* The hottest of a pair's blocks on one side, or NULL. */
static inline const struct block *block_pair_lead(const struct diff_blocks *blocks,
						  const struct block_pair *pair, enum side side)
{
	return arrlenu(pair->blocks[side]) ? &blocks->sides[side]->items[pair->blocks[side][0]]
					   : NULL;
}
