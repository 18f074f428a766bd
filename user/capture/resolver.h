/*
 * The engine's main step. It keeps the tasks up to date, finishes stacks from their copies, and
 * returns each sample with every address placed in an object, as the maps were at its time.
 */
#pragma once

#include "binary/object_set.h"
#include "capture/event.h"

enum {
	MAX_STACK_DEPTH = 4096
};

struct code_addr {
	struct object *object;
	uint64_t addr; /* an object address; 0 in the unknown object if it was the kernel's */
};

struct resolved_branch {
	struct code_addr from, to;
	uint16_t cycles;   /* since the record before; 0 if not known */
	uint8_t type;	   /* PERF_BR_COND and so on; PERF_BR_UNKNOWN if not recorded */
	uint8_t flags;	   /* enum branch_flag */
	uint8_t page_bits; /* 21 if it crosses a 2 MiB boundary, else 12 for 4 KiB, else 0 */
};

struct resolved_sample {
	const struct event *event; /* time, task, and the raw sample */
	const char *comm;	   /* NULL if not known */
	struct address_space *space;

	/* Leaf first, kernel then user. A caller's address lies within its call instruction. */
	const struct code_addr *frames;
	uint32_t depth;
	enum stack_end end;

	/* Oldest first, without empty and wrong-path records. */
	const struct resolved_branch *branches;
	uint32_t branch_count;

	/* The runtime addresses of the frames that were walked here, in the stack's copy. */
	const uint64_t *walked;
	uint32_t walked_count;
};

enum kernel_source {
	KERNEL_RUNNING,	 /* this machine's, now */
	KERNEL_RECORDED, /* as the mappings of KERNEL_PID say */
};

struct resolver;

/* Borrows the objects and the tasks. */
struct resolver *resolver_new(struct object_set *objects, struct tasks *tasks,
			      enum kernel_source kernel);
void resolver_free(struct resolver *resolver);

/* Returns the event's stack, valid until the next call; NULL for an event that has none. */
const struct resolved_sample *resolver_follow(struct resolver *resolver, const struct event *event);
