/* The kernel's list of its functions, divided among the kernel proper, modules and BPF programs. */
#pragma once

#include "binary/range_map.h"
#include "binary/symbol_table.h"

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
};

/*
 * Takes `text`, which may be NULL. The list is empty if its addresses are hidden. `bpf_sizes` maps
 * the addresses of BPF functions to their sizes, which the text does not give.
 */
struct kallsyms *kallsyms_parse(char *text, const struct idmap *bpf_sizes);

/* The list of the running kernel. */
struct kallsyms *kallsyms_load(void);

void kallsyms_free(struct kallsyms *list);
DEFINE_AUTO(kallsyms)

/* These yield NULL if there is none. */
const struct kernel_part *kallsyms_part_at(struct kallsyms *list, uint64_t runtime_addr);
const struct kernel_part *kallsyms_part_named(const struct kallsyms *list, const char *name);
