/*
 * The emulator's memory: lines are copied from the thread when first touched, and stores go to the
 * copy. One structure is thus both the cache and the store buffer, and overlaps need no care.
 */
#pragma once

#include "bpf/x86/trace_host.h"

enum {
	LINE_PROBES = 8
};

/* Told of the misalignment, clang would move a byte at a time. On x86 the verifier allows it. */
#ifdef __bpf__
typedef __u64 __attribute__((may_alias)) unaligned_word;
#else
typedef __u64 __attribute__((aligned(1), may_alias)) unaligned_word;
#endif

SHARED_INLINE struct region_cache *cache_for(struct tracer *t, bool is_code)
{
	return is_code ? &t->code_regions : &t->data_regions;
}

/* Returns whether there is a mapping at `addr`. */
TRACE_FUNCTION trace_add_region(struct tracer *t, __u64 addr, bool is_code)
{
	TRACE_ENTER(t);
	struct trace_region found;
	struct region_cache *cache;

	if (!host_find_region(t, addr, &found))
		return false;
	cache = cache_for(t, is_code);
	cache->regions[cache->count++ % TRACE_REGIONS] = found;
	return true;
}

SHARED_INLINE struct trace_region *find_region(struct tracer *t, __u64 addr, bool is_code)
{
	struct region_cache *cache = cache_for(t, is_code);

	TRACE_ROLLED
	for (__u64 at = 0; at < TRACE_REGIONS && at < cache->count; at++)
		if (addr - cache->regions[at].start < cache->regions[at].size)
			return &cache->regions[at];
	if (!trace_add_region(t, addr, is_code))
		return NULL;
	return &cache->regions[(cache->count - 1) % TRACE_REGIONS];
}

SHARED_INLINE __u8 *line_slot(struct tracer *t, __u64 line_addr, __u32 probe)
{
	__u32 hash = line_addr * 0x9e3779b97f4a7c15 >> 52;

	return (__u8 *)t->line_slots + (hash + probe) % TRACE_LINE_SLOTS;
}

SHARED_INLINE struct trace_line *line_at(struct tracer *t, __u32 number)
{
	return &t->lines[(number - 1) % TRACE_LINES];
}

/* This and the next two return a line's number, or a negated enum trace_end. */
SHARED_INLINE int copy_line(struct tracer *t, __u64 line_addr)
{
	if (t->line_count == TRACE_LINES)
		return -TRACE_STORES_FULL;

	const struct trace_region *region = find_region(t, line_addr, false);
	__u64 access = region ? region->access : 0;
	struct trace_line *line = line_at(t, t->line_count + 1);
	if (!(access & REGION_READ) || !host_read_line(t, line_addr, line->bits))
		return -TRACE_UNREADABLE;
	line->addr = line_addr;
	line->is_writable = access & REGION_WRITE;
	for (__u32 i = 0; i < TRACE_LINE_BYTES / 8; i++)
		((volatile __u64 *)line->unknown)[i] = 0;
	return (int)++t->line_count;
}

TRACE_FUNCTION trace_find_line(struct tracer *t, __u64 line_addr)
{
	TRACE_ENTER(t);
	__u8 *slot = line_slot(t, line_addr, 0);

	TRACE_ROLLED
	for (__u32 probe = 1; *slot; slot = line_slot(t, line_addr, probe++)) {
		if (line_at(t, *slot)->addr == line_addr)
			return *slot;
		if (probe == LINE_PROBES)
			return -TRACE_STORES_FULL;
	}

	int number = copy_line(t, line_addr);
	if (number > 0)
		*slot = number;
	return number;
}

SHARED_INLINE int line_holding(struct tracer *t, __u64 addr)
{
	__u64 line_addr = addr & -TRACE_LINE_BYTES;
	__u8 number = *line_slot(t, line_addr, 0);

	if (number && line_at(t, number)->addr == line_addr)
		return number;
	return trace_find_line(t, line_addr);
}

/* Moves 1 to 8 bytes, all in one line, to or from `datum`. */
SHARED_INLINE int access_line(struct trace_line *line, __u64 addr, __u32 size,
			      struct trace_value *datum, bool is_store)
{
	unaligned_word *bits = (void *)&line->bits[addr % TRACE_LINE_BYTES];
	unaligned_word *unknown = (void *)&line->unknown[addr % TRACE_LINE_BYTES];
	__u64 mask = size_mask(size);

	if (!is_store) {
		*datum = (struct trace_value){ *bits & mask, *unknown & mask };
		return TRACE_NONE;
	}
	if (!line->is_writable)
		return TRACE_UNREADABLE;
	*bits = choose_bits(mask, datum->bits, *bits);
	*unknown = choose_bits(mask, datum->unknown, *unknown);
	return TRACE_NONE;
}

/* Moves 1 to 8 bytes to or from t->datum, in two parts if they cross into another line. */
TRACE_FUNCTION trace_access(struct tracer *t, __u64 addr, __u32 size, bool is_store)
{
	TRACE_ENTER(t);
	struct trace_value stored = t->datum, loaded = { 0, 0 };
	__u32 room = TRACE_LINE_BYTES - addr % TRACE_LINE_BYTES;
	__u32 done = 0, amount = size < room ? size : room, parts = 2;

	TRACE_OPAQUE(parts);
	for (; parts && amount; parts--) {
		__u32 shift = done * 8 % 64;

		t->datum = (struct trace_value){ stored.bits >> shift, stored.unknown >> shift };
		int number = line_holding(t, addr + done);
		int end = number < 0 ? -number
				     : access_line(line_at(t, number), addr + done, amount,
						   &t->datum, is_store);
		if (end)
			return end;
		loaded.bits |= t->datum.bits << shift;
		loaded.unknown |= t->datum.unknown << shift;
		done += amount;
		amount = size - done;
	}
	t->datum = loaded;
	return TRACE_NONE;
}
