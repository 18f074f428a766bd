/*
 * The hot sequences of two sides, paired: of blocks where both have branch records, else of calls.
 * All are paired, however cold, so a stream that is missing from one side was never seen there.
 */
#pragma once

#include "analysis/diff/diff_blocks.h"
#include "analysis/path_trie.h"

struct stream {
	struct weight weights[SIDE_COUNT]; /* of the samples that show it */
	uint32_t edits[SIDE_COUNT];	   /* block pairs: one that was edited, or none */
	uint32_t edited_calls[SIDE_COUNT]; /* frames: a call on an edited line, or none */
	uint32_t key;
	bool is_loop;
};

struct diff_streams {
	bool is_of_blocks;
	struct stream *items;	   /* growable array */
	double scales[SIDE_COUNT]; /* make their periods costs, though only some samples have
				      records */
	struct intern *sequences;  /* of block pairs, by key */
	struct path_trie calls;	   /* of function pairs, by key */
};

struct diff_streams *diff_streams_new(const struct diff_blocks *blocks);
void diff_streams_free(struct diff_streams *streams);
DEFINE_AUTO(diff_streams)

/* In order, its block pairs, or its function pairs from the outermost: an array to be freed. */
uint32_t *stream_steps(const struct diff_streams *streams, const struct stream *stream);

/* Turns a cycle so that all its rotations come out alike. */
void cycle_normalize(uint32_t *steps, size_t count);
