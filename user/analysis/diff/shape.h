/*
 * Instructions as they stay across builds: without addresses, registers, stack offsets or padding.
 * Growable arrays are the caller's to free.
 */
#pragma once

#include "analysis/code/instruction.h"

/* A hash for each instruction from `start` up to `limit`. */
uint32_t *shape_list(const struct profile *profile, const struct code *code, uint64_t start,
		     uint64_t limit);

/* The same for all of a symbol. */
static inline uint32_t *shape_of_code(const struct profile *profile, const struct code *code)
{
	return shape_list(profile, code, code->addr, code->addr + code->size);
}

/* Whether it touches memory other than the stack or a scalar global, and so may miss the cache. */
bool shape_may_miss(const struct profile *profile, const struct code *code, uint64_t addr);

/* Never 0. */
uint64_t shape_hash(const uint32_t *shapes);

/* A hash of each instruction with the one before it. */
uint64_t *shape_grams(const uint32_t *shapes, uint64_t seed);
