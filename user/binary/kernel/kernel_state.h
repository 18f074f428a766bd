/*
 * What all of a set's kernel objects share: the two ways to learn of the running kernel. With BPF,
 * the kernel is asked about each function as it is met. Otherwise its whole list is read, which
 * takes it tens of milliseconds to print and us megabytes to keep.
 */
#pragma once

#include "binary/kernel/kallsyms.h"
#include "binary/kernel/kernel_proper.h"

struct kernel_state {
	struct kernel_text *text;
	struct kernel_proper *proper; /* NULL if the kernel cannot be asked */

	struct kallsyms_request *request;
	struct kallsyms *running;
	struct object **by_part; /* of `running`; NULL until asked for */
	struct idmap strays;	 /* addresses that a fresh list did not explain */
	uint64_t next_load_ns, pause_ns;

	struct object *live_proper;
	struct object *hidden; /* stands for all of a kernel that hides its addresses */

	/* Growable arrays of the live modules and BPF programs that the set owns, and of the first.
	 */
	struct object **loaded, **modules;
	uint64_t let_go_ns;
};

struct kernel_state *kernel_state_new(void);
void kernel_state_free(struct kernel_state *state);

/* The running kernel's list, as it was when last read. */
struct kallsyms *kernel_state_list(struct kernel_state *state);

/* The part of that list around an address, or NULL. This may read the list again. */
const struct kernel_part *kernel_state_listed_part(struct kernel_state *state,
						   uint64_t runtime_addr);

/* The runtime address of the kernel proper; 0 if it is hidden. */
uint64_t kernel_state_base(struct kernel_state *state);
