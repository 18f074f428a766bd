/*
 * The functions of the running kernel itself, without its modules. Asked through BPF, the kernel
 * names one in microseconds; to list them all takes it tens of milliseconds.
 */
#pragma once

#include "binary/kernel/kernel_text.h"
#include "binary/symbol_table.h"

struct kernel_proper {
	uint64_t start, end; /* runtime addresses */
	struct kernel_text *text;
	struct symbol_table functions; /* those asked for so far */
	struct intern *names;
};

/* Borrows `text`. NULL without BPF, or if the kernel hides its addresses. */
struct kernel_proper *kernel_proper_new(struct kernel_text *text);
void kernel_proper_free(struct kernel_proper *proper);

/* Accepts NULL, which holds nothing. */
bool kernel_proper_holds(const struct kernel_proper *proper, uint64_t runtime_addr);

/* NULL if there is none. It lasts until the next call. */
const struct raw_symbol *kernel_proper_function_at(struct kernel_proper *proper,
						   uint64_t runtime_addr);
