/*
 * A set of small numbers that can say how many of its members lie below a given one. It numbers a
 * few chosen rows of a large table for two bits a row. One that is all zeros is empty.
 */
#pragma once

#include "base/array.h"

struct ranked_word {
	uint64_t members; /* among 64 numbers */
	uint32_t rank;	  /* of the first of those numbers */
};

struct ranked_set {
	struct ranked_word *words; /* growable array */
	size_t ranked_words;	   /* those whose rank is up to date */
};

static inline void ranked_set_add(struct ranked_set *set, uint32_t number)
{
	while (arrlenu(set->words) <= number / 64)
		arrput(set->words, (struct ranked_word){ 0 });
	set->words[number / 64].members |= UINT64_C(1) << number % 64;
	set->ranked_words = MIN(set->ranked_words, number / 64 + 1);
}

static inline bool ranked_set_has(const struct ranked_set *set, uint32_t number)
{
	return number / 64 < arrlenu(set->words) &&
	       set->words[number / 64].members >> number % 64 & 1;
}

/* The least member from `number` on. There must be one. */
static inline uint32_t ranked_set_next(const struct ranked_set *set, uint32_t number)
{
	uint32_t word = number / 64;
	uint64_t members = set->words[word].members & UINT64_MAX << number % 64;

	while (!members)
		members = set->words[++word].members;
	return word * 64 + __builtin_ctzll(members);
}

/* Must follow additions, before a rank is asked for. It redoes only what lies above them. */
static inline void ranked_set_update(struct ranked_set *set)
{
	for (size_t i = MAX(set->ranked_words, 1); i < arrlenu(set->words); i++)
		set->words[i].rank =
			set->words[i - 1].rank + __builtin_popcountll(set->words[i - 1].members);
	set->ranked_words = arrlenu(set->words);
}

/* How many members are less than `number`, which is no greater than the greatest. */
static inline uint32_t ranked_set_rank(const struct ranked_set *set, uint32_t number)
{
	const struct ranked_word *word = &set->words[number / 64];

	return word->rank + __builtin_popcountll(word->members & ~(UINT64_MAX << number % 64));
}

static inline void ranked_set_clear(struct ranked_set *set)
{
	arrfree(set->words);
	set->ranked_words = 0;
}
