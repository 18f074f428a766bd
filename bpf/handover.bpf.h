/* Sends a copy of the stack, from which the loader finishes a walk. */
#pragma once

#include "bpf/sampler.bpf.h"

enum {
	MAX_COPY_BYTES = 4 << 20,
	MAX_STACK_BYTES = 64 << 20,
	BLIND_COPY_BYTES = 64 << 10, /* of a stack whose top is not known */
};

enum part_result {
	PART_SENT,
	PART_NOT_RESIDENT,
	PART_NO_ROOM,
};

static __always_inline enum part_result send_in_room(const struct sampler *sampler, __u64 offset,
						     __u64 size, __u64 room)
{
	struct stack_part *part;

	/* Linux 6.1 does not see through a second test of the pointer. */
#pragma nounroll
	for (int tries = 1;
	     !(part = bpf_ringbuf_reserve(ring_of(sampler), sizeof(*part) + room, 0)); tries++)
		if (tries == RING_TRIES)
			return PART_NO_ROOM;

	*part = (struct stack_part){ .type = RECORD_TYPE_STACK_PART,
				     .cpu = sampler->record.cpu,
				     .offset = offset,
				     .size = size,
				     .time_ns = sampler->record.time_ns };
	barrier_var(size);
	if (size > room ||
	    bpf_probe_read_user(part + 1, size, (void *)(sampler->walk.stack_addr + offset))) {
		bpf_ringbuf_discard(part, BPF_RB_NO_WAKEUP);
		return PART_NOT_RESIDENT;
	}
	bpf_ringbuf_submit(part, BPF_RB_NO_WAKEUP);
	return PART_SENT;
}

/* Returns an enum part_result. */
GLOBAL int send_stack_part(struct sampler *sampler, __u64 offset, __u64 size)
{
	/* The rest of the ring is kept for samples. */
	if (!sampler || bpf_ringbuf_query(ring_of(sampler), BPF_RB_AVAIL_DATA) >=
				settings.ring_bytes - settings.ring_bytes / 8)
		return PART_NO_ROOM;

	/* The verifier wants room of a constant size. */
	if (size <= PAGE_BYTES)
		return send_in_room(sampler, offset, size, PAGE_BYTES);
	if (size <= (PAGE_BYTES + MAX_STACK_PART) / 2)
		return send_in_room(sampler, offset, size, (PAGE_BYTES + MAX_STACK_PART) / 2);
	return send_in_room(sampler, offset, size, MAX_STACK_PART);
}

static __always_inline bool is_resident(__u64 addr)
{
	__u8 byte;

	return bpf_probe_read_user(&byte, sizeof(byte), (void *)addr) == 0;
}

/*
 * Sends the resident pages among the next few, as few parts. A failed copy would take up its room
 * in the ring all the same, and a large buffer is often untouched. Returns whether to stop.
 */
GLOBAL int send_stack_pages(struct sampler *sampler, __u64 offset)
{
	if (!sampler || sample_is_overdue(sampler))
		return true;

	__u64 start = offset;
#pragma nounroll
	for (int page = 0; page <= MAX_STACK_PART / PAGE_BYTES; page++, offset += PAGE_BYTES) {
		if (page < MAX_STACK_PART / PAGE_BYTES && offset < sampler->walk.stack_size &&
		    is_resident(sampler->walk.stack_addr + offset))
			continue;
		if (offset > start &&
		    send_stack_part(sampler, start, offset - start) == PART_NO_ROOM)
			return true;
		start = offset + PAGE_BYTES;
	}
	return false;
}

static long copy_round(__u32 index, struct sampler **sampler)
{
	return send_stack_pages(*sampler, (__u64)index * MAX_STACK_PART) ? 1 : 0;
}

/* The main thread's stack ends where it began, and C libraries put TLS at the top of the others. */
static __always_inline __u64 bytes_to_stack_top(const struct cpu_state *state, __u64 main_stack_top)
{
	__u64 sp = state->regs[ROLE_SP];

	return main_stack_top - sp < state->thread_pointer - sp ? main_stack_top - sp
								: state->thread_pointer - sp;
}

/* A coroutine's stack may lie far below either top. `mapping_end` is its own, or 0 if not known. */
static __always_inline void handover_bound_stack(struct handover *walk, __u64 main_stack_top,
						 __u64 mapping_end)
{
	__u64 sp = walk->cursor.state.regs[ROLE_SP];
	__u64 size = bytes_to_stack_top(&walk->cursor.state, main_stack_top);
	__u64 room = mapping_end ? mapping_end - 1 - sp : MAX_STACK_BYTES;

	if (size > room)
		size = room < BLIND_COPY_BYTES ? room : BLIND_COPY_BYTES;
	if (size > MAX_COPY_BYTES)
		size = MAX_COPY_BYTES;
	walk->stack_addr = (sp - RED_ZONE_BYTES) & -PAGE_BYTES;
	walk->stack_size = ((sp + size + PAGE_BYTES) & -PAGE_BYTES) - walk->stack_addr;
}

/* In place of the whole walk, if the stack is short enough and all of it is resident. */
static __always_inline bool hand_over_by_choice(struct sampler *sampler, __u64 main_stack_top,
						__u64 max_bytes)
{
	struct handover *walk = &sampler->walk;
	__u64 sp = walk->cursor.state.regs[ROLE_SP],
	      size = bytes_to_stack_top(&walk->cursor.state, main_stack_top);

	if (size >= max_bytes || sampler->is_wait)
		return false;
	walk->stack_addr = (sp - RED_ZONE_BYTES) & -64;
	walk->stack_size = sp + size - walk->stack_addr;
	if (send_stack_part(sampler, 0, walk->stack_size) != PART_SENT)
		return false;
	sample_add_part(sampler, PART_HANDOVER | HANDED_OVER_BY_CHOICE, walk, sizeof(*walk));
	return true;
}

/* Returns whether the current task has a mapping there. A copy of it is then in sampler->search. */
GLOBAL int find_mapping(struct sampler *sampler, __u64 addr)
{
	return sampler && vma_find(&sampler->search, bpf_get_current_task_btf()->mm, addr);
}

static __always_inline const struct vm_area_struct *mapping_at(struct sampler *sampler, __u64 addr)
{
	return find_mapping(sampler, addr) ? (const void *)sampler->search.words : NULL;
}

/*
 * A coroutine's stack often ends in a stray word. No rule will ever come for that, so handing over
 * would copy the stack at every sample. Finding the stack's own mapping shows that the search
 * works.
 */
static __always_inline bool has_left_code(struct sampler *sampler)
{
	const struct unwind_cursor *cursor = &sampler->walk.cursor;

	if (!sampler->record.user_depth)
		return false;
	if (!could_be_code(cursor->state.ip))
		return true;

	const struct vm_area_struct *code = mapping_at(sampler, cursor_lookup_addr(cursor));
	return !(code && code->vm_flags & VM_EXEC) &&
	       mapping_at(sampler, sampler->user.regs[ROLE_SP]);
}

GLOBAL int sample_hand_over(struct sampler *sampler, __u64 main_stack_top)
{
	if (!sampler)
		return 0;
	if (has_left_code(sampler)) {
		sampler->record.end = STACK_BAD_FRAME;
		return 0;
	}

	struct handover *walk = &sampler->walk;
	struct sampler *loop_state = sampler;
	const struct vm_area_struct *stack = mapping_at(sampler, walk->cursor.state.regs[ROLE_SP]);
	handover_bound_stack(walk, main_stack_top, stack ? stack->vm_end : 0);
	bpf_loop((walk->stack_size + MAX_STACK_PART - 1) / MAX_STACK_PART, copy_round, &loop_state,
		 0);
	sample_add_part(sampler, PART_HANDOVER, walk, sizeof(*walk));
	sampler->handovers_in_a_row++;
	return 0;
}
