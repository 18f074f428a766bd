/*
 * Each CPU's cache from a runtime address to its packed step. A walk cannot know where to look next
 * until a look-up is done, so what counts is how few of the CPU's own cache lines a look-up waits
 * for. Here it is one: an entry is a single word, and a set of four fills half a line.
 *
 * The hash is 56 bits, and one-to-one within an epoch. Its top bits choose the set, and an entry
 * holds all of the rest above its step. Each epoch has a salt of its own, which retires the entries
 * of the one before without anything being cleared. Entries of two epochs, or of two addresses that
 * are in one place on the stack, can be mistaken for each other once in 2^44 times.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/packed_step.h"

enum {
	STEP_SET_BITS = 12,
	STEP_WAYS = 4,
	STACK_PLACES = 1024,
	STACK_ALIGNMENT = 16,
};

struct step_cache {
	__u64 by_place[STACK_PLACES];		   /* the entry that each frame address last had */
	__u64 sets[1 << STEP_SET_BITS][STEP_WAYS]; /* newest first; 0 is STEP_UNKNOWN */
} __attribute__((aligned(64)));

/* Odd numbers, shifted clear of the bits for which an entry has no room. */
#define STEP_HASH_FACTOR (0x9e3779b97f4a7dULL << (STEP_BITS - STEP_SET_BITS))
#define STEP_SALT_FACTOR (0xbf58476d1ce4e5ULL << (STEP_BITS - STEP_SET_BITS))

static __always_inline __u64 step_salt(__u32 epoch)
{
	return epoch * STEP_SALT_FACTOR;
}

/* A product alone would crowd evenly spaced functions, of some sizes, into a few sets. */
static __always_inline __u64 step_hash(__u64 salt, __u64 runtime_addr)
{
	return (runtime_addr ^ runtime_addr >> 7) * STEP_HASH_FACTOR + salt;
}

/* All ones if the number, which is below 2^63, is 0. Else 0. */
static __always_inline __u64 all_ones_if_zero(__u64 number)
{
	number--;
	barrier_var(number); /* or clang makes a branch of it */
	return (__s64)number >> 63;
}

/* A branch on which way holds the entry would be mispredicted for every other frame. */
static __always_inline __u64 step_cache_find(const struct step_cache *cache, __u64 hash)
{
	const __u64 *set = cache->sets[hash >> (64 - STEP_SET_BITS)];
	__u64 step = 0;

	barrier_var(set);
#pragma unroll
	for (int way = 0; way < STEP_WAYS; way++) {
		__u64 entry = set[way] ^ hash << STEP_SET_BITS;

		step |= entry & all_ones_if_zero(entry >> STEP_BITS);
	}
	return step & STEP_MASK;
}

static __always_inline void step_cache_add(struct step_cache *cache, __u64 hash, __u32 step)
{
	__u64 *set = cache->sets[hash >> (64 - STEP_SET_BITS)];

#pragma unroll
	for (int way = STEP_WAYS - 1; way > 0; way--)
		set[way] = set[way - 1];
	set[0] = hash << STEP_SET_BITS | step;
}

/*
 * Most frames were in the same place at the last sample. The CPU predicts that, and goes on with
 * the step that it finds there while the return address is still being read and compared.
 */
static __always_inline __u64 step_cache_find_at(struct step_cache *cache, __u64 hash, __u64 sp)
{
	__u64 *last = &cache->by_place[sp / STACK_ALIGNMENT % STACK_PLACES], entry = *last;
	__u64 difference = (entry ^ hash << STEP_SET_BITS) >> STEP_BITS;

	barrier_var(difference);
	if (__builtin_expect(difference, 0)) {
		entry = step_cache_find(cache, hash);
		if (entry)
			*last = hash << STEP_SET_BITS | entry;
	}
	return entry & STEP_MASK;
}
