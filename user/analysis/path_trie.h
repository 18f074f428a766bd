/*
 * A prefix tree of call paths that takes a byte or two for a node. Deep and varied stacks make
 * millions of nodes, nearly all of which follow their parent directly and have no sibling.
 *
 * So a node holds only its label and its marks, in as few bits as the labels need. Its parent is
 * the node before it unless it is listed as an offshoot. Weights are left to the trie's users, who
 * keep them by run; see tree_runs.h. Node 0 is the root, and has no label.
 */
#pragma once

#include <string.h>

#include "base/idmap.h"
#include "base/ranked_set.h"

enum path_mark {
	PATH_INLINED = 1,   /* into its caller, in every path that passes here */
	PATH_RECURSIVE = 2, /* recursion was folded into it */
	PATH_MARK_BITS = 2,
};

struct path_trie {
	uint32_t count;
	uint32_t node_bits;
	uint8_t *nodes; /* growable array of packed bits, with a word to spare */
	struct ranked_set offshoots;
	uint32_t *offshoot_parents;    /* growable array, by rank */
	struct idmap offshoot_by_call; /* the key is its parent and its label */
};

/* A trie of only the root, for labels below `label_count`. */
struct path_trie path_trie_of(uint32_t label_count);
void path_trie_clear(struct path_trie *trie);

/* The child that has this label, which is added if there is none. */
uint32_t path_trie_child(struct path_trie *trie, uint32_t parent, uint32_t label, bool is_inlined);

void path_trie_mark_recursive(struct path_trie *trie, uint32_t node);

/* Frees the memory that serves only to add nodes. */
void path_trie_seal(struct path_trie *trie);

/* A node's label, above its marks. */
static inline uint64_t path_trie_bits(const struct path_trie *trie, uint32_t node)
{
	uint64_t position = (uint64_t)node * trie->node_bits, word;

	memcpy(&word, &trie->nodes[position / 8], sizeof(word));
	return word >> position % 8 & ~(UINT64_MAX << trie->node_bits);
}

static inline uint32_t path_trie_label(const struct path_trie *trie, uint32_t node)
{
	return path_trie_bits(trie, node) >> PATH_MARK_BITS;
}

static inline bool path_trie_has_mark(const struct path_trie *trie, uint32_t node,
				      enum path_mark mark)
{
	return path_trie_bits(trie, node) & mark;
}

/* None for the root. */
static inline uint32_t path_trie_parent(const struct path_trie *trie, uint32_t node)
{
	if (!ranked_set_has(&trie->offshoots, node))
		return node - 1;
	return trie->offshoot_parents[ranked_set_rank(&trie->offshoots, node)];
}
