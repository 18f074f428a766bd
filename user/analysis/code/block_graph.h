/*
 * Which block can follow which within a function, and how often it was seen to. A call leads to the
 * block after it. Without code, only edges that the records prove to be no calls are known.
 */
#pragma once

#include "analysis/code/blocks.h"

struct block_edge {
	uint32_t from, to; /* blocks */
	uint64_t count;
};

struct block_graph {
	struct block_edge *edges; /* growable array, sorted by `from` */
	uint32_t *first_edge;	  /* for each block, and one more for the end */
};

struct block_graph *block_graph_new(const struct blocks *blocks);
void block_graph_free(struct block_graph *graph);
DEFINE_AUTO(block_graph)

/* Whether a block is where its function starts. */
static inline bool block_is_entry(const struct block *block)
{
	return block->code && block->start == block->code->addr;
}
