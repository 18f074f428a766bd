/* All that passes between the BPF programs and their loader. No struct has hidden padding. */
#pragma once

#include "bpf/packed_step.h"
#include "bpf/trace_end.h"

enum {
	PAGE_BITS = 12,
	PAGE_BYTES = 1 << PAGE_BITS,
	MAX_KERNEL_FRAMES = 127,
	MAX_FRAMES = 4096, /* kernel and user together */
};

/* Whom to sample. Ids are those of the loader's PID namespace. */

enum {
	PID_LIMIT = 1 << 22, /* the kernel's PID_MAX_LIMIT */
};

struct pid_set {
	__u64 words[PID_LIMIT / 64];
};

SHARED_INLINE bool pid_set_has(const struct pid_set *set, __u32 id)
{
	return ((const volatile __u64 *)set->words)[id % PID_LIMIT / 64] >> id % 64 & 1;
}

SHARED_INLINE void pid_set_put(struct pid_set *set, __u32 id, bool is_member)
{
	__u64 *word = &set->words[id % PID_LIMIT / 64], bit = 1ULL << id % 64;

	if (is_member)
		__sync_fetch_and_or(word, bit);
	else
		__sync_fetch_and_and(word, ~bit);
}

enum target_kind {
	TARGET_TASKS, /* the members of the set of processes, and the lone threads */
	TARGET_CGROUP,
	TARGET_SYSTEM,
};

/* Fixed before loading, so that the verifier leaves out the code that they switch off. */
struct settings {
	__u64 cgroup_id;
	__u64 max_sample_ns; /* how long a sample may take before it is cut short; 0: no limit */
	__u32 pid_namespace; /* its inode; 0 for the initial one */
	__u32 cpu_count;
	__u32 ring_bytes;
	__u32 branch_interval;	 /* take branch records with one sample in this many; 0: never */
	__u16 emulates_branches; /* else the hardware keeps the records */
	__u16 event_count;
	__u8 target; /* enum target_kind */
	__u8 has_threads;
	__u8 with_registers;
	__u8 times_waits;
};

/* Each counts samples, or spells of blocked time, that could not be kept. */
enum loss_cause {
	LOSS_RING_FULL,
	LOSS_THREADS_FULL,
	LOSS_NEW_CPU,
	LOSS_CAUSE_COUNT,
};

/* What the loader has published of one address space, keyed by the id that BPF gives it. */

enum {
	MAX_RANGES = 124,
	MAX_SPACES = 1 << 14,
	TABLE_NONE = 0,	   /* code without unwind data: follow frame pointers */
	TABLE_MISSING = 1, /* a file that was not found: stop */
	FIRST_TABLE = 2,   /* from here up, tables have rows */
};

struct code_range {
	__u64 start, end;
	__u64 bias; /* runtime address less object address */
	__u32 table;
	__u32 unused;
};

/*
 * Under one epoch, an address only ever has one rule. Withdrawing a range starts a new epoch, which
 * no space has had before, and so retires whatever the CPUs have cached.
 */
struct published_space {
	__u32 epoch;
	__u16 count;
	__u16 max_copy_bytes; /* a stack no longer than this is handed over without a walk */
	struct code_range ranges[MAX_RANGES];
};

/* Unwind rows, cut up by page of code, so that a look-up is one hash probe and a short search. */

enum {
	ROW_GROUP = 8,
	ROWS_PER_PART = 11 * ROW_GROUP, /* with the kernel's header, fills a 512-byte allocation */
	WHOLE_RULES_PER_PART = 4,
	MAX_PARTS_PER_PAGE = PAGE_BYTES / ROWS_PER_PART + 1,
};

struct rows_key {
	__u32 table;
	__u32 page : 24; /* object address >> PAGE_BITS */
	__u32 part : 8;
};

/* A row is its offset in the page, above its packed step. The last row is repeated. */
struct rows_part {
	struct rows_key key;
	__u32 end; /* the offset at which the next part takes over */
	__u32 rows[ROWS_PER_PART];
	struct unwind_rule whole_rules[WHOLE_RULES_PER_PART];
};

/* Records in the rings. */

enum record_type {
	RECORD_TYPE_SAMPLE,
	RECORD_TYPE_STACK_PART,
	RECORD_TYPE_WAIT,
	RECORD_TYPE_WAKE_UP, /* has no other purpose */
};

/* A walk in progress. */
struct unwind_cursor {
	struct cpu_state state;
	__u32 known_regs; /* a bit for each slot */
	__u16 ip_is_return;
	__u16 word_size;
};

enum {
	MIN_CODE_ADDR = 4096,
	USER_ADDR_BITS = 56,
};

/* A call may be its function's last instruction, so look up the byte before a return address. */
SHARED_INLINE __u64 cursor_lookup_addr(const struct unwind_cursor *cursor)
{
	return cursor->state.ip - cursor->ip_is_return;
}

SHARED_INLINE bool could_be_code(__u64 addr)
{
	return addr >= MIN_CODE_ADDR && !(addr >> USER_ADDR_BITS);
}

/* A walk that the loader is to finish. The stack's parts come before their sample. */
struct handover {
	struct unwind_cursor cursor;
	__u64 stack_addr;
	__u64 stack_size;
};

enum sample_part {
	PART_HANDOVER = 1,
	PART_STATE = 2,
	PART_PRECISE_IP = 4,
	PART_BRANCHES = 8,
	HANDED_OVER_BY_CHOICE = 16, /* no part: says that BPF lacked nothing */
};

enum {
	MAX_BRANCH_RECORDS = 32,
};

/* The layout of the kernel's struct perf_branch_entry. */
struct branch_entry {
	__u64 from, to, flags;
};

/* Cut short after its last record. */
struct branch_part {
	__u32 count;
	__u32 end;	 /* enum trace_end; TRACE_NONE for the hardware's records */
	__u64 stop_addr; /* of the instruction that a trace did not run */
	/* With TRACE_NOT_DECODED, for the loader to find the code by and be sure of it: */
	__u64 file;					 /* as in struct trace_region */
	__u64 code_word;				 /* the aligned 8 bytes around stop_addr */
	struct branch_entry records[MAX_BRANCH_RECORDS]; /* newest first */
};

/* Followed by the kernel chain, the user chain, and then each of its parts, in that order. */
struct sample_record {
	__u8 type;
	__u8 parts; /* enum sample_part */
	__u8 end;   /* enum stack_end */
	__u8 event;
	__u16 kernel_depth, user_depth;
	__u32 pid, tid;
	__u64 time_ns;
	__u64 period; /* for a blocked thread's stack, the id that its struct wait_sum will name */
	__u64 space_id;
	__u32 epoch; /* of the ranges that user_chain was walked by */
	__u16 cpu;
	__u16 size; /* with all that follows it */
};

/*
 * A small ring for each CPU, which takes the usual sample without the lock, and the wait for cold
 * memory, that the kernel's rings cost. What is too large, finds no room or has to wake the loader
 * goes to those. The head and tail count bytes, and never wrap. No record is split: one that
 * reaches the end runs on past it.
 */
enum {
	LANE_BYTES = 64 << 10,
	LANE_MAX_RECORD = 4096 - 128,
};

struct lane {
	__u64 head, unused_1[7]; /* BPF's */
	__u64 tail, unused_2[7]; /* the loader's */
	__u8 bytes[LANE_BYTES + LANE_MAX_RECORD];
};

SHARED_INLINE __u64 lane_advance(__u64 position, __u64 size)
{
	__u64 left = LANE_BYTES - position % LANE_BYTES;

	return position + (size < left ? size : left);
}

enum {
	MAX_STACK_PART = 16 << 10
};

/* Followed by its bytes, and perhaps by padding. A page that is not resident is left out. */
struct stack_part {
	__u8 type;
	__u8 unused[5];
	__u16 cpu;
	__u32 offset, size; /* in the copy */
	__u64 time_ns;	    /* of its sample */
};

/* Blocked time, summed for the stacks that each thread last waited in. */

enum {
	WAIT_SLOTS = 8,
	MAX_WAITING_THREADS = 1 << 16
};

struct wait_sum {
	__u64 stack_id; /* 0 for a free slot */
	__u64 stack_hash;
	__u64 first_ns; /* when the first of these waits began */
	__u64 total_ns;
	__u32 count;
	__u32 epoch; /* of the stack's walk, which is part of its hash; 0 if it was handed over */
};

struct thread_waits {
	__u64 blocked_ns; /* when the present wait began; 0 if there is none */
	__u32 slot;	  /* of the present wait */
	__u32 next_victim;
	struct wait_sum sums[WAIT_SLOTS];
};

/* Adds the present wait to its sum. */
SHARED_INLINE struct wait_sum *wait_end(struct thread_waits *thread, __u64 now_ns)
{
	struct wait_sum *sum = &thread->sums[thread->slot % WAIT_SLOTS];

	if (!sum->count++)
		sum->first_ns = thread->blocked_ns;
	if (now_ns > thread->blocked_ns)
		sum->total_ns += now_ns - thread->blocked_ns;
	thread->blocked_ns = 0;
	return sum;
}

struct wait_record {
	__u8 type;
	__u8 is_last; /* for its stack */
	__u8 unused[6];
	__u64 time_ns;
	struct wait_sum sum;
};

/* A thread that was already blocked when the recording began. */
struct sleeper {
	struct sample_record sample;
	struct handover handover;
	__u64 kernel_chain[MAX_KERNEL_FRAMES];
};
