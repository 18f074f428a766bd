/*
 * The loops among basic blocks, and how they nest. A loop is a set of blocks that can all reach
 * each other, so a backward jump out of a rarely used corner of a function is not mistaken for one.
 * Its header is where it is most often entered; the loops within it are those that avoid the
 * header.
 */
#pragma once

#include "analysis/code/blocks.h"

struct loop {
	uint32_t header; /* blocks */
	uint32_t parent; /* loops, an earlier one; or none */
	uint32_t depth;	 /* 0 for an outermost loop */
};

struct loop_nest {
	struct loop *loops; /* growable array */
	uint32_t *of_block; /* for each block, its innermost loop or NO_ID */

	/*
	 * For each block, how often it runs per trip of that loop, or per call if it is in none;
	 * NaN if that is not known. This follows from the odds of the branches before it, and so
	 * does not depend on where samples fell.
	 */
	double *frequency;
};

struct loop_nest *loop_nest_new(const struct blocks *blocks);
void loop_nest_free(struct loop_nest *nest);
DEFINE_AUTO(loop_nest)

bool loop_holds(const struct loop_nest *nest, uint32_t loop, uint32_t block);
