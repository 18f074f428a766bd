/*
 * The emulator's memory: lines are copied from the thread when first touched, and stores go to the
 * copy. One structure is thus both the cache and the store buffer, and overlaps need no care.
 */
#pragma once

#include "bpf/trace_host.h"

enum {
	LINE_PROBES = 8
};

typedef __u64 __attribute__((aligned(1), may_alias)) unaligned_word;

SHARED_INLINE struct trace_region *region_at(struct tracer *t, __u32 number)
{
	TRACE_OPAQUE(number);
	return &t->regions[number % TRACE_REGIONS];
}

/* This and the next return the number of the region that holds `addr`, or -1. */
TRACE_FUNCTION trace_add_region(struct tracer *t, __u64 addr)
{
	TRACE_ENTER(t);
	/* When all are in use, the oldest goes, unless it is the one that is being run. */
	__u32 number = t->region_count % TRACE_REGIONS;
	__u32 skipped = t->region_count >= TRACE_REGIONS && number == t->code_region;

	TRACE_OPAQUE(skipped);
	number = (number + skipped) % TRACE_REGIONS;
	if (!host_find_region(t, addr, region_at(t, number)))
		return -1;
	t->region_count += 1 + skipped;
	return number;
}

SHARED_INLINE int find_region(struct tracer *t, __u64 addr)
{
	TRACE_ROLLED
	for (__u32 i = 0; i < TRACE_REGIONS && i < t->region_count; i++)
		if (addr - t->regions[i].start < t->regions[i].size)
			return (int)i;
	return trace_add_region(t, addr);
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

	int region = find_region(t, line_addr);
	if (region < 0)
		return -TRACE_UNREADABLE;

	__u64 access = region_at(t, region)->access;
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

/* Moves 1 to 8 bytes, all in one line, to or from t->datum. */
SHARED_INLINE int access_in_line(struct tracer *t, __u64 addr, __u32 size, bool is_store)
{
	int number = line_holding(t, addr);

	if (number < 0)
		return -number;

	struct trace_line *line = line_at(t, number);
	unaligned_word *bits = (void *)&line->bits[addr % TRACE_LINE_BYTES];
	unaligned_word *unknown = (void *)&line->unknown[addr % TRACE_LINE_BYTES];
	__u64 mask = size_mask(size);

	if (!is_store) {
		t->datum = (struct trace_value){ *bits & mask, *unknown & mask };
		return TRACE_NONE;
	}
	if (!line->is_writable)
		return TRACE_UNREADABLE;
	*bits = choose_bits(mask, t->datum.bits, *bits);
	*unknown = choose_bits(mask, t->datum.unknown, *unknown);
	return TRACE_NONE;
}

/* The same, wherever they lie: in two parts if they cross into another line. */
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
		int end = access_in_line(t, addr + done, amount, is_store);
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

/* The same, without a call in the usual case. */
SHARED_INLINE int access_memory(struct tracer *t, __u64 addr, __u32 size, bool is_store)
{
	if (addr % TRACE_LINE_BYTES + size > TRACE_LINE_BYTES)
		return trace_access(t, addr, size, is_store);
	return access_in_line(t, addr, size, is_store);
}
