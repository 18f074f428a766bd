/* The settings, the rings, and the working memory in which each CPU builds its sample. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/abi.h"
#include "bpf/arch.bpf.h"
#include "bpf/step_cache.bpf.h"
#include "bpf/vma.bpf.h"
#include "vmlinux/vmlinux.h"

/*
 * The verifier checks a global function once, on its own, however many paths reach it. That keeps
 * loading fast. Such a function must test its pointer arguments for NULL.
 */
#define GLOBAL __attribute__((noinline))

#define FIRST_CHAIN_MARKER ((__u64)-4095) /* the kernel's PERF_CONTEXT_MAX */

enum {
	/* Up to Linux 6.14 an NMI does not wait for a ring that another CPU is writing to. */
	RING_TRIES = 16,
	PUSHED_BYTES = 64, /* below the CFA: room for the return address and every saved register */
	SAMPLE_PART_WORDS = 256,
	SAMPLE_WORDS = MAX_FRAMES + SAMPLE_PART_WORDS,
};

/* The stack is read a page at a time, since that costs little more than reading a word. */
struct stack_window {
	__u64 start, size;
	__u8 bytes[PAGE_BYTES + PUSHED_BYTES];
};

/* Loop state is kept here too: since Linux 6.7 a callback's own state must converge. */
struct sampler {
	__u64 salt; /* of the sample's epoch */
	__u64 word_count;
	__u64 random;
	__u32 is_wait; /* the sample is a blocked thread's stack */
	__u32 handovers_in_a_row;
	struct unwind_rule rule; /* of the frame in hand */
	struct handover walk;
	struct cpu_state user;	 /* as the thread left user mode */
	struct code_range range; /* the result of find_range() */
	struct vma_search search;
	struct stack_window stack;

	/* The large ones come last, since an instruction reaches only 32 KiB from a pointer. */
	struct sample_record record;
	__u64 words[SAMPLE_WORDS];
	struct step_cache steps;
};

const volatile struct settings settings;
__u64 losses[LOSS_CAUSE_COUNT];

/* One for each CPU, and another for its scheduler hook, which a sample can interrupt. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* which alone aligns the values with cache lines */
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct sampler));
} samplers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct lane));
} lanes SEC(".maps");

/* Apart, since on Linux 6.17 an NMI that contends with the scheduler for a ring stalls the CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} sample_ring SEC(".maps"), wait_ring SEC(".maps");

static __always_inline bool window_load(struct stack_window *window, __u64 start, __u64 size)
{
	window->start = start;
	window->size = bpf_probe_read_user(window->bytes, size, (void *)start) ? 0 : size;
	return window->size;
}

static __always_inline void *ring_of(const struct sampler *sampler)
{
	return sampler->is_wait ? (void *)&wait_ring : (void *)&sample_ring;
}

static __always_inline void count_loss(enum loss_cause cause)
{
	__sync_fetch_and_add(&losses[cause], 1);
}

static __always_inline struct sampler *sample_begin(__u64 ids, bool is_wait)
{
	__u32 cpu = bpf_get_smp_processor_id(), index = is_wait ? settings.cpu_count + cpu : cpu;
	struct sampler *sampler = bpf_map_lookup_elem(&samplers, &index);

	if (!sampler || cpu >= settings.cpu_count) {
		count_loss(LOSS_NEW_CPU);
		return NULL;
	}
	sampler->is_wait = is_wait;
	sampler->word_count = 0;
	sampler->record = (struct sample_record){
		.type = RECORD_TYPE_SAMPLE,
		.pid = ids >> 32,
		.tid = ids,
		.time_ns = bpf_ktime_get_ns(),
		.cpu = cpu,
	};
	return sampler;
}

/* Reading the clock costs as much as several frames, so only long work asks this. */
static __always_inline bool sample_is_overdue(const struct sampler *sampler)
{
	return settings.max_sample_ns && !sampler->is_wait &&
	       bpf_ktime_get_ns() - sampler->record.time_ns > settings.max_sample_ns;
}

static __always_inline void sample_add_kernel_chain(struct sampler *sampler, void *context)
{
	const __u32 room = MAX_KERNEL_FRAMES * sizeof(__u64);
	long size = bpf_get_stack(context, sampler->words, room, 0);

	/* A precise event's chain is the one that perf has collected, which starts with a marker.
	 */
	if (size > 0 && sampler->words[0] >= FIRST_CHAIN_MARKER)
		size = bpf_get_stack(context, sampler->words, room, 1);
	if (size > 0)
		sampler->word_count = sampler->record.kernel_depth = (__u64)size / sizeof(__u64);
}

static __always_inline void sample_add_part(struct sampler *sampler, enum sample_part part,
					    const void *bytes, __u32 size)
{
	__u64 at = sampler->word_count, words = size / sizeof(__u64);

	if (at > SAMPLE_WORDS - words)
		return;
	bpf_probe_read_kernel(&sampler->words[at], size, bytes);
	sampler->word_count = at + words;
	sampler->record.parts |= part;
}

/* Waking the loader costs the target an interrupt, so it is mostly left to come by itself. */
static __always_inline bool ring_send(void *ring, void *record, __u64 size, bool is_urgent)
{
	is_urgent |= bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 4 * 3;

	__u64 flags = is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
#pragma nounroll
	for (int tries = 0; tries < RING_TRIES; tries++)
		if (bpf_ringbuf_output(ring, record, size, flags) == 0)
			return true;
	count_loss(LOSS_RING_FULL);
	return false;
}

static __always_inline bool lane_send(const struct sample_record *record, __u64 size)
{
	__u32 cpu = record->cpu;
	struct lane *lane = bpf_map_lookup_elem(&lanes, &cpu);

	barrier_var(size); /* Linux 6.1 and 6.12 must see the size itself compared */
	if (!lane || size > LANE_MAX_RECORD)
		return false;

	__u64 head = lane->head;
	if (head + size - *(volatile __u64 *)&lane->tail > LANE_BYTES)
		return false;
	bpf_probe_read_kernel(&lane->bytes[head % LANE_BYTES], size, record);
	store_after_all(&lane->head, lane_advance(head, size));
	return true;
}

GLOBAL int sample_send(struct sampler *sampler)
{
	if (!sampler)
		return false;

	__u64 words = sampler->word_count;
	if (words > SAMPLE_WORDS)
		return false;

	__u64 size = sizeof(sampler->record) + words * sizeof(__u64);
	bool is_handover = sampler->record.parts & PART_HANDOVER;
	sampler->record.size = size;
	if (!is_handover && !sampler->is_wait && lane_send(&sampler->record, size))
		return true;

	/* One stray piece of code can wait for the loader's next visit. A new process cannot. */
	return ring_send(ring_of(sampler), &sampler->record, size,
			 is_handover &&
				 (sampler->handovers_in_a_row > 1 || !sampler->record.epoch));
}
