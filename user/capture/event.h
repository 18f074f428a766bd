/*
 * The one event stream. BPF, perf's rings and perf.data all yield these, in time order, to the
 * engine. What an event points to belongs to its source, and lasts until the next event.
 */
#pragma once

#include <string.h>

#include "bpf/unwind_rule.h"
#include "process/tasks.h"

#define IDLE_COMM "swapper"    /* the name of process 0, which no record gives */
#define KERNEL_PID ((pid_t)-1) /* owns a recording's kernel and module mappings */

/* The layout of the kernel's struct perf_branch_entry, which emulated records share. */
struct raw_branch {
	uint64_t from, to, flags;
};

/* User-space registers and stack bytes, from which to walk the frames beyond the call chain. */
struct stack_copy {
	struct cpu_state state;
	uint32_t known_regs; /* a bit for each slot */
	bool ip_is_return;   /* the walk was handed over in the middle */
	bool is_32_bit;
	uint64_t addr; /* of the first byte */
	const uint8_t *bytes;
	size_t size;
};

/* What a memory-sampling event says of its access. */
struct memory_access {
	uint64_t addr;	  /* 0 if not known */
	uint32_t latency; /* in cycles; 0 if not known */
	bool is_store;
};

struct raw_sample {
	uint64_t period;
	uint32_t count; /* more than 1 where the kernel summed several */
	uint16_t cpu;
	uint16_t event; /* index in the capture's events */
	bool unwound_in_kernel;

	/*
	 * Runtime addresses, leaf first. The first of each chain is where its mode was interrupted.
	 * The rest are return addresses: one past an address within the calling instruction.
	 */
	const uint64_t *kernel_chain, *user_chain;
	uint32_t kernel_depth, user_depth;
	enum stack_end end;	       /* ignored if there is a copy */
	const struct stack_copy *copy; /* NULL, or the frames that follow user_chain */
	uint64_t precise_ip; /* 0, or the true leaf, where the interrupt skidded past it */

	const struct raw_branch *branches; /* newest first */
	uint32_t branch_count;
	bool branches_are_filtered; /* only some kinds were recorded, such as calls */
	enum trace_end trace_end;
	uint16_t trace_tail; /* bytes run straight on from the last target, to where a trace stopped
			      */

	const struct cpu_state *state; /* registers at the sampled instruction, or NULL */
	struct memory_access memory;
};

/* Waits of one thread in one stack, the first of which began at the event's time. */
struct summed_waits {
	uint64_t stack_id;
	uint64_t total_ns, count;
	bool is_last; /* for its stack */
};

enum event_kind {
	EVENT_SAMPLE,
	EVENT_WAIT_STACK, /* a sample of a thread as it blocks, whose period is an id for the stack
			   */
	EVENT_WAIT_SUM,
	EVENT_MAP,
	EVENT_COMM,
	EVENT_EXEC, /* carries the new comm */
	EVENT_FORK,
	EVENT_EXIT,
};

struct event {
	enum event_kind kind;
	uint64_t time_ns;
	struct task_id task;
	union {
		struct raw_sample sample;
		struct mapping mapping;
		struct summed_waits waits;
		char comm[COMM_SIZE];
		struct task_id parent;
	};
};

static inline void event_set_comm(struct event *event, const char *comm)
{
	*(char *)mempcpy(event->comm, comm, strnlen(comm, COMM_SIZE - 1)) = '\0';
}
