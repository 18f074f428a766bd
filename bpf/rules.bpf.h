/* From a runtime address to its unwind rule, through what the loader has published. */
#pragma once

#include "bpf/plain_frames.bpf.h"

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
	__uint(max_entries, MAX_PARTS);
	__uint(key_size, sizeof(struct rows_key));
	__uint(value_size, sizeof(struct rows_part));
} rows SEC(".maps");

struct unwind_rule rules[MAX_RULES];

enum rule_search {
	RULE_FOUND,
	RULE_NOT_PUBLISHED,
	RULE_FILE_MISSING
};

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

GLOBAL int search_part(const struct rows_part *part, __u32 offset)
{
	if (!part)
		return 0;

	__u64 limit = (((__u64)offset + 1) << ROW_RULE_BITS) - 1;
	const __u32 *row = part->rows;
	row += ROW_GROUP *
	       count_not_above(row + ROW_GROUP, ROWS_PER_PART / ROW_GROUP - 1, ROW_GROUP, limit);
	row += count_not_above(row + 1, ROW_GROUP - 1, 1, limit);
	return *row % MAX_RULES;
}

/* The index of the rule, or -1. */
GLOBAL int find_row(__u32 table, __u64 object_addr)
{
	__u32 offset = object_addr % PAGE_BYTES;

	for (__u32 i = 0; i < MAX_PARTS_PER_PAGE; i++) {
		struct rows_key key = { table, i, object_addr >> PAGE_BITS };
		const struct rows_part *part = bpf_map_lookup_elem(&rows, &key);

		if (!part)
			break;
		if (offset < part->end)
			return search_part(part, offset);
	}
	return -1;
}

/* Returns an enum rule_search. */
GLOBAL int rule_cache_fill(struct sampler *sampler, __u64 runtime_addr)
{
	if (!sampler || !find_range(sampler, runtime_addr))
		return RULE_NOT_PUBLISHED;

	__u32 table = sampler->range.table;
	if (table == TABLE_MISSING)
		return RULE_FILE_MISSING;
	int index = table == TABLE_NONE ? 0 : find_row(table, runtime_addr - sampler->range.bias);
	if (index < 0)
		return RULE_NOT_PUBLISHED;

	__u64 key = rule_cache_key(sampler, runtime_addr);
	struct cached_rule *entry = rule_cache_entry(sampler, key);
	entry->key = key;
	entry->rule = rules[(__u32)index % MAX_RULES];
	plain_step_make(&entry->plain, &entry->rule);
	return RULE_FOUND;
}
