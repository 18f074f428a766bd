/* The kernel proper, a module or a BPF program as an object: its names, and a safe copy of its
 * code. */
#pragma once

#include "binary/kernel/kernel_state.h"
#include "binary/object_private.h"

struct kernel_object {
	struct kernel_state *state;
	char *part_name; /* NULL for the kernel proper */
	uint64_t base;	 /* 0 until known */
	bool is_running;
	bool is_loaded; /* it is among the state's */

	struct symbol_table asked; /* what the kernel has said of a module or a BPF program */
	struct intern *copies;	   /* of names and code, which outlast any one list */
	struct idmap code_by_start;

	int cached_fd; /* perf's copy of the list, which is quicker to read; or -1 */
	struct kallsyms *cached;
	struct symbol *answers; /* growable array: what the cached list gave */
	struct idmap answer_by_addr;
};

/* Takes `cached_fd`. The body's `self` is a struct kernel_object. */
struct object_body kernel_object_body(struct kernel_state *state, const struct kernel_part *part,
				      bool is_running, int cached_fd, const struct build_id *id);

/* Keeps one of the object's functions, so that it can be named even after it has been unloaded. */
void kernel_object_learn(struct kernel_object *object, const struct kernel_function *function);
