/* Finds which sets of one side resemble which of the other, in time linear in their size. */
#pragma once

#include "base/array.h"

/* A set of hashes, as a sorted growable array. This puts any array of them into that form. */
void tokens_settle(uint64_t *tokens);

size_t tokens_shared(const uint64_t *a, const uint64_t *b);

/* Dice's coefficient: 0 for disjoint sets, 1 for equal ones. */
double tokens_likeness(const uint64_t *a, const uint64_t *b);

struct likeness_index;

struct likeness_index *likeness_index_new(void);
void likeness_index_free(struct likeness_index *index);
DEFINE_AUTO(likeness_index)

/* Only the first few holders of each token are kept, so add those that matter most first. */
void likeness_index_add(struct likeness_index *index, uint32_t item, const uint64_t *tokens);

/* The few items that share the most with a set, rare tokens counting more: an array to be freed. */
uint32_t *likeness_index_find(const struct likeness_index *index, const uint64_t *tokens);

struct resemblance {
	double score;
	uint32_t items[2]; /* old, new */
};

/* Best first. */
void resemblances_sort(struct resemblance *list);
