/* From a runtime address to its step, through what the loader has published. */
#pragma once

#include "bpf/sampler.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SPACES);
	__type(key, __u64);
	__type(value, struct published_space);
} spaces SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(key_size, sizeof(struct rows_key));
	__uint(value_size, sizeof(struct rows_part));
} rows SEC(".maps");

/* Sets sampler->range, if the sample's epoch has one around the address. */
GLOBAL int find_range(struct sampler *sampler, __u64 runtime_addr)
{
	if (!sampler)
		return false;

	__u64 space_id = sampler->record.space_id;
	const struct published_space *space = bpf_map_lookup_elem(&spaces, &space_id);
	if (!space)
		return false;
	for (__u32 i = 0; i < MAX_RANGES && i < space->count; i++) {
		const struct code_range *range = &space->ranges[i];

		if (runtime_addr - range->start >= range->end - range->start)
			continue;
		sampler->range = *range;
		/* A replaced element's memory is reused at once, so check after reading it. */
		barrier();
		return space->epoch == sampler->record.epoch;
	}
	return false;
}

/* Counts without branching, which spares both the branch predictor and the verifier. */
static __always_inline __u64 count_not_above(const __u32 *first, int count, int stride, __u64 limit)
{
	__u64 total = 0;

#pragma unroll
	for (long i = 0; i < count; i++) {
		__u64 difference = first[i * stride] - limit - 1;

		barrier_var(difference);
		total += difference >> 63;
	}
	return total;
}

/* Returns the step at an offset in the part's page. A whole rule is put in sampler->rule. */
GLOBAL int search_part(struct sampler *sampler, const struct rows_part *part, __u32 offset)
{
	if (!sampler || !part)
		return STEP_UNKNOWN;

	__u64 limit = (__u64)offset << STEP_BITS | STEP_MASK;
	const __u32 *row = part->rows;
	row += ROW_GROUP *
	       count_not_above(row + ROW_GROUP, ROWS_PER_PART / ROW_GROUP - 1, ROW_GROUP, limit);
	row += count_not_above(row + 1, ROW_GROUP - 1, 1, limit);

	__u32 step = *row & STEP_MASK;
	if (step_is_whole_rule(step))
		sampler->rule = part->whole_rules[step % WHOLE_RULES_PER_PART];
	return (int)step;
}

/* Returns the step, or -1 if the address is in a later part of its page. */
GLOBAL int try_part(struct sampler *sampler, __u64 object_addr, __u32 index)
{
	if (!sampler)
		return STEP_UNKNOWN;

	struct rows_key key = { sampler->range.table, object_addr >> PAGE_BITS, index };
	const struct rows_part *part = bpf_map_lookup_elem(&rows, &key);
	if (!part)
		return STEP_UNKNOWN;
	if (object_addr % PAGE_BYTES >= part->end)
		return -1;

	/* A deleted element's memory is reused at once, so check after reading it. */
	int step = search_part(sampler, part, object_addr % PAGE_BYTES);
	return part->key.table == key.table && part->key.page == key.page &&
			       part->key.part == key.part
		       ? step
		       : STEP_UNKNOWN;
}

GLOBAL int find_step(struct sampler *sampler, __u64 runtime_addr)
{
	if (!sampler || !find_range(sampler, runtime_addr))
		return STEP_UNKNOWN;
	if (sampler->range.table < FIRST_TABLE)
		return sampler->range.table == TABLE_MISSING ? STEP_NO_FILE : STEP_NO_RULE;

	for (__u32 i = 0; i < MAX_PARTS_PER_PAGE; i++) {
		int step = try_part(sampler, runtime_addr - sampler->range.bias, i);

		if (step >= 0)
			return step;
	}
	return STEP_UNKNOWN;
}

/* Returns the step at the address. Sets sampler->rule, unless it is STEP_UNKNOWN or STEP_NO_FILE.
 */
GLOBAL int find_rule(struct sampler *sampler, __u64 runtime_addr)
{
	if (!sampler)
		return STEP_UNKNOWN;

	__u64 hash = step_hash(sampler->salt, runtime_addr);
	__u32 step = step_cache_find(&sampler->steps, hash);
	if (step == STEP_UNKNOWN) {
		step = find_step(sampler, runtime_addr) & STEP_MASK;
		if (step == STEP_UNKNOWN || step_is_whole_rule(step))
			return (int)step;
		step_cache_add(&sampler->steps, hash, step);
	}
	step_unpack(step, sampler->walk.cursor.word_size, &sampler->rule);
	return (int)step;
}
