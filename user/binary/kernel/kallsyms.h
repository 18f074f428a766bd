/* The kernel's list of its functions, divided among the kernel proper, modules and BPF programs. */
#pragma once

#include "binary/range_map.h"
#include "binary/symbol_table.h"

enum {
	MAX_KERNEL_FUNCTION_BYTES = 256 << 10
};

/* Its names last as long as the list. */
struct kernel_part {
	const char *name; /* "[module]", a BPF program's, or NULL for the kernel proper */
	uint64_t base;	  /* the runtime address that object addresses count from */
};

struct kallsyms {
	char *text;
	struct symbol_table functions; /* at runtime addresses */
	struct kernel_part *parts;     /* growable array */
	struct range_map part_by_addr;
	struct idmap program_by_start;	    /* the id of each BPF function's program */
	struct idmap function_by_name_hash; /* built when first needed */
};

/*
 * Takes `text`, which may be NULL. The list is empty if its addresses are hidden. `bpf_sizes` maps
 * the addresses of BPF functions to their sizes, which the text does not give.
 */
struct kallsyms *kallsyms_parse(char *text, const struct idmap *bpf_sizes);

/* The running kernel takes tens of milliseconds to print its list, so a thread waits for it. */
struct kallsyms_request;
struct kallsyms_request *kallsyms_request_start(void);

/* Each of these frees the request. The second accepts NULL. */
struct kallsyms *kallsyms_request_wait(struct kallsyms_request *request);
void kallsyms_request_cancel(struct kallsyms_request *request);

/* For an address outside the kernel proper: whether it was that of a BPF program that has gone. */
bool kallsyms_is_unloaded(struct kallsyms *list, uint64_t runtime_addr);

void kallsyms_free(struct kallsyms *list);
DEFINE_AUTO(kallsyms)

/* These yield NULL if there is none. */
const struct kernel_part *kallsyms_part_at(struct kallsyms *list, uint64_t runtime_addr);
const struct kernel_part *kallsyms_part_named(const struct kallsyms *list, const char *name);

/* NULL too if several functions have the name. */
const struct raw_symbol *kallsyms_only_named(struct kallsyms *list, const char *name);
