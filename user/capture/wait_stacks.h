/*
 * Joins blocked time to its stacks. BPF sends a stack once, when a thread first waits in it, and
 * later the time that it has summed under the stack's id. The stack is resolved on arrival, while
 * its mappings are there, and is held here, as an owner of its objects, until its last sum.
 */
#pragma once

#include "capture/resolver.h"

struct wait_stacks;

struct wait_stacks *wait_stacks_new(void);
void wait_stacks_free(struct wait_stacks *waits);

/*
 * Takes an EVENT_WAIT_STACK with its resolved stack, or an EVENT_WAIT_SUM. Returns the sample that
 * a sum amounts to, valid until the next call; else NULL.
 */
const struct resolved_sample *wait_stacks_follow(struct wait_stacks *waits,
						 const struct event *event,
						 const struct resolved_sample *stack);
