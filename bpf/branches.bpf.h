/* Adds branch records to a sample: the hardware's, or else the emulator's. */
#pragma once

#include "bpf/exchange.bpf.h"
#include "bpf/sampler.bpf.h"

/* Empty until the emulator is loaded, which a short recording never waits for. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} emulator_slot SEC(".maps");

/* A tail call replaces only the function that makes it, so the emulator returns to our caller. */
static __attribute__((noinline)) int call_emulator(struct sample_context *context)
{
	return (int)bpf_tail_call(context, &emulator_slot, 0);
}

static __always_inline bool emulate_branches(const struct sampler *sampler,
					     struct sample_context *context,
					     struct exchange *exchange)
{
	struct branch_part *part = &exchange->part;

	if (!interrupted_user_mode(context) || !sampler->record.space_id)
		return false;
	part->count = 0;
	part->stop_addr = sampler->user.ip;
	part->file = 0;
	if (sampler->walk.cursor.word_size != sizeof(__u64)) {
		part->end = TRACE_UNMODELLED;
		return true;
	}
	part->end = TRACE_NOT_DECODED;
	exchange->state = sampler->user;
	call_emulator(context);
	return true;
}

static __always_inline bool read_hardware_branches(struct sample_context *context,
						   struct branch_part *part)
{
	long size =
		bpf_read_branch_records((void *)context, part->records, sizeof(part->records), 0);

	part->end = TRACE_NONE;
	part->count = (__u64)size / sizeof(part->records[0]);
	return size > 0;
}

/* At random, since a count could keep step with the program or with another event. */
static __always_inline bool is_picked(struct sampler *sampler)
{
	sampler->random = (sampler->random + sampler->record.time_ns) * 0x5851f42d4c957f2d + 1;
	return (__u32)(sampler->random >> 32) % settings.branch_interval == 0;
}

static __always_inline void sample_add_branches(struct sampler *sampler,
						struct sample_context *context)
{
	if (!settings.branch_interval || !is_picked(sampler) || sample_is_overdue(sampler))
		return;

	struct exchange *exchange = entry_of_this_cpu(&exchanges);
	if (!exchange)
		return;

	struct branch_part *part = &exchange->part;
	if (settings.emulates_branches ? !emulate_branches(sampler, context, exchange)
				       : !read_hardware_branches(context, part))
		return;
	sample_add_part(sampler, PART_BRANCHES, part, sizeof(*part));
	sampler->word_count -=
		(MAX_BRANCH_RECORDS - part->count) * (sizeof(part->records[0]) / sizeof(__u64));
}
