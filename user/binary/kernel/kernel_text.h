/* The running kernel's code and its names, read through BPF: many machines have no /proc/kcore. */
#pragma once

#include "base/memory.h"

struct kernel_text;

/* Loads nothing until the first question. */
struct kernel_text *kernel_text_new(void);
void kernel_text_free(struct kernel_text *text);

/* Returns whether all of it was read. It takes the privileges that recording with BPF does. */
bool kernel_text_read(struct kernel_text *text, uint64_t runtime_addr, void *bytes, size_t size);

struct kernel_function {
	uint64_t start; /* a runtime address */
	uint32_t size;
	char name[512];
	/* These two tell where a function lies that is not in the kernel proper. */
	bool is_bpf;
	char part[512]; /* "[module]", or a BPF program's own name; else empty */
};

/* The function around the address, as the kernel would name it in a stack trace. */
bool kernel_text_function_at(struct kernel_text *text, uint64_t runtime_addr,
			     struct kernel_function *out);

/* 0 if unknown or hidden. Linux 6.1 takes milliseconds over it. */
uint64_t kernel_text_addr_of(struct kernel_text *text, const char *name);
