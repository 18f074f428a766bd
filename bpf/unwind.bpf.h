/* Walks the current task's user stack, and hands over to the loader what it has no rules for. */
#pragma once

#include "bpf/plain_frames.bpf.h"
#include "bpf/rules.bpf.h"

typedef struct stack_window stack_memory;
#include "bpf/unwind_step.h"

enum {
	ROUNDS_PER_CLOCK_READ = 32,
	MAX_COPY_BYTES = 4 << 20,
	MAX_STACK_BYTES = 64 << 20,
	BLIND_COPY_BYTES = 64 << 10,	    /* of a stack whose top is not known */
	END_HANDED_OVER = STACK_COPY_SHORT, /* which stands, should the copy fail */
};

/* Holds from a little below `addr`, where a frame's saved registers are, to the end of its page. */
GLOBAL int stack_load(struct stack_window *memory, __u64 addr)
{
	if (!memory)
		return false;

	__u64 start =
		addr % PAGE_BYTES > RED_ZONE_BYTES ? addr - RED_ZONE_BYTES : addr & -PAGE_BYTES;
	start &= -64;
	return window_load(memory, start, PAGE_BYTES - start % PAGE_BYTES);
}

static __always_inline bool stack_read(struct stack_window *memory, __u64 addr, __u32 size,
				       __u64 *word)
{
	if (addr - memory->start >= memory->size && !stack_load(memory, addr))
		return false;

	__u64 offset = addr - memory->start;
	if (offset > sizeof(memory->bytes) - sizeof(__u64))
		return false;
	*word = *(__u64 *)&memory->bytes[offset] & (~0ULL >> (64 - 8 * size) % 64);
	/* A word that straddles two pages is on no sound stack. */
	return offset + size <= memory->size;
}

/* Adds the cursor's frame to the chain and steps to its caller. Returns whether the walk ended. */
GLOBAL int walk_frame(struct sampler *sampler)
{
	if (!sampler)
		return true;

	struct unwind_cursor *cursor = &sampler->walk.cursor;
	__u64 addr = cursor_lookup_addr(cursor), at = sampler->word_count;
	if (at >= MAX_FRAMES)
		return true;
	/* The loader steps back from every caller, even from one that a signal cut into. */
	sampler->words[at] = addr + (at > sampler->record.kernel_depth);

	int step = find_rule(sampler, addr);
	if (step == STEP_UNKNOWN) {
		sampler->record.end = END_HANDED_OVER;
		return true;
	}
	sampler->word_count = at + 1;

	enum stack_end end = step == STEP_NO_FILE
				     ? STACK_NO_RULE
				     : unwind_step(cursor, &sampler->rule, &sampler->stack);
	if (end == STEP_DONE)
		return false;
	sampler->record.end = end;
	return true;
}

static long walk_round(__u32 round, struct sampler **sampler)
{
	if (round % ROUNDS_PER_CLOCK_READ == ROUNDS_PER_CLOCK_READ - 1 &&
	    sample_is_overdue(*sampler))
		return 1;

	enum plain_stop stop = walk_plain_frames(*sampler);
	if (stop == PLAIN_AT_ROOT)
		(*sampler)->record.end = STACK_ROOT;
	return stop == PLAIN_AT_ROOT || (stop == PLAIN_STUCK && walk_frame(*sampler)) ? 1 : 0;
}

static __always_inline void stack_page_submit(struct stack_page_record *page,
					      const struct sampler *sampler, __u32 index)
{
	__u64 addr = sampler->walk.stack_addr + (__u64)index * PAGE_BYTES;

	page->type = RECORD_TYPE_STACK_PAGE;
	page->cpu = sampler->record.cpu;
	page->index = index;
	page->time_ns = sampler->record.time_ns;
	if (bpf_probe_read_user(page->bytes, PAGE_BYTES, (void *)addr))
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
}

/* Returns whether to stop. */
GLOBAL int send_stack_page(struct sampler *sampler, __u32 index)
{
	if (!sampler)
		return true;

	/* The rest of the ring is kept for samples. */
	void *ring = ring_of(sampler);
	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
	if (used >= settings.ring_bytes - settings.ring_bytes / 8 || sample_is_overdue(sampler))
		return true;

#pragma nounroll
	for (int tries = 0; tries < RING_TRIES; tries++) {
		struct stack_page_record *page = bpf_ringbuf_reserve(ring, sizeof(*page), 0);

		if (page) {
			stack_page_submit(page, sampler, index);
			return false;
		}
	}
	return true;
}

static long send_stack_page_callback(__u32 index, struct sampler **sampler)
{
	return send_stack_page(*sampler, index) ? 1 : 0;
}

/*
 * The main thread's stack ends where it began, and C libraries put TLS at the top of the others.
 * A coroutine's stack may lie anywhere, far below either, so no copy goes past the end of
 * the stack's mapping, which is 0 if it is not known.
 */
static __always_inline void handover_bound_stack(struct handover *walk, __u64 main_stack_top,
						 __u64 mapping_end)
{
	__u64 sp = walk->cursor.state.regs[ROLE_SP], size = BLIND_COPY_BYTES;
	__u64 room = mapping_end ? mapping_end - 1 - sp : MAX_STACK_BYTES;

	if (main_stack_top - sp <= room)
		size = main_stack_top - sp;
	else if (walk->cursor.state.thread_pointer - sp <= room)
		size = walk->cursor.state.thread_pointer - sp;
	if (size > room)
		size = room;
	if (size > MAX_COPY_BYTES)
		size = MAX_COPY_BYTES;
	walk->stack_addr = (sp - RED_ZONE_BYTES) & -PAGE_BYTES;
	walk->stack_size = ((sp + size + PAGE_BYTES) & -PAGE_BYTES) - walk->stack_addr;
}

/*
 * Returns the task's address space, with a cursor on its user stack, or NULL if it has none: it is
 * a kernel thread or an I/O worker, has dropped its memory at exit, or is being set up by exec.
 */
static __always_inline struct mm_struct *walk_start(struct unwind_cursor *cursor,
						    struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	if (!mm || task->flags & PF_KTHREAD || !mm->end_code)
		return NULL;
	cursor_start(cursor, task);
	return cursor->state.ip ? mm : NULL;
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
	bpf_loop(walk->stack_size / PAGE_BYTES, send_stack_page_callback, &loop_state, 0);
	sample_add_part(sampler, PART_HANDOVER, walk, sizeof(*walk));
	sampler->handovers_in_a_row++;
	return 0;
}

/* Changes at exec and when a process id is reused, and is the same for all threads. */
static __always_inline __u64 space_id_of(const struct task_struct *task)
{
	return (task->group_leader->start_time + task->self_exec_id) * PID_LIMIT + task->tgid;
}

GLOBAL int sample_add_user_chain(struct sampler *sampler)
{
	if (!sampler)
		return 0;

	struct sample_record *record = &sampler->record;
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = walk_start(&sampler->walk.cursor, task);
	if (!mm) {
		record->end = STACK_KERNEL_ONLY;
		return 0;
	}
	sampler->user = sampler->walk.cursor.state;

	__u64 space_id = record->space_id = space_id_of(task);
	const struct published_space *space = bpf_map_lookup_elem(&spaces, &space_id);
	struct sampler *loop_state = sampler;
	record->end = END_HANDED_OVER;
	if (space) {
		record->epoch = space->epoch;
		sampler->salt = step_salt(record->epoch);
		record->end = STACK_TOO_DEEP;
		sampler->stack.size = 0;
		bpf_loop(2 * MAX_FRAMES, walk_round, &loop_state, 0);
		record->user_depth = sampler->word_count - record->kernel_depth;
	}
	if (record->end == END_HANDED_OVER)
		sample_hand_over(sampler, mm->start_stack);
	else
		sampler->handovers_in_a_row = 0;
	return 0;
}
