/* Walks the current task's user stack, and hands over to the loader what it has no rules for. */
#pragma once

#include "bpf/handover.bpf.h"
#include "bpf/plain_frames.bpf.h"
#include "bpf/rules.bpf.h"

typedef struct stack_window stack_memory;
#include "bpf/unwind_step.h"

enum {
	ROUNDS_PER_CLOCK_READ = 32,
	END_HANDED_OVER = STACK_COPY_SHORT, /* which stands, should the copy fail */
};

/* Holds from a little below `addr`, where a frame's saved registers are, to the end of its page. */
static __always_inline bool window_load_around(struct stack_window *window, __u64 addr)
{
	__u64 start =
		addr % PAGE_BYTES > RED_ZONE_BYTES ? addr - RED_ZONE_BYTES : addr & -PAGE_BYTES;

	start &= -64;
	return window_load(window, start, PAGE_BYTES - start % PAGE_BYTES);
}

GLOBAL int window_read(struct stack_window *window, __u64 addr, __u32 size, __u64 *word)
{
	if (!window || !word ||
	    (addr - window->start >= window->size && !window_load_around(window, addr)))
		return false;

	__u64 offset = addr - window->start;
	if (offset > sizeof(window->bytes) - sizeof(__u64))
		return false;
	*word = *(__u64 *)&window->bytes[offset] & (~0ULL >> (64 - 8 * size) % 64);
	/* A word that straddles two pages is on no sound stack. */
	return offset + size <= window->size;
}

static __always_inline bool stack_read(struct stack_window *memory, __u64 addr, __u32 size,
				       __u64 *word)
{
	*word = 0; /* Linux 6.1 passes a global function no memory that is yet to be written */
	return window_read(memory, addr, size, word);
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
		if (hand_over_by_choice(sampler, mm->start_stack, space->max_copy_bytes)) {
			sampler->handovers_in_a_row = 0;
			return 0;
		}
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
