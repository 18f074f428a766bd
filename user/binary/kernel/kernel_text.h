/* The running kernel's code and its names, read through BPF: many machines have no /proc/kcore. */
#pragma once

#include "base/memory.h"

struct kernel_text;

/* Loads nothing until the first question. */
struct kernel_text *kernel_text_new(void);
void kernel_text_free(struct kernel_text *text);

/* Returns whether all of it was read. It takes the privileges that recording with BPF does. */
bool kernel_text_read(struct kernel_text *text, uint64_t runtime_addr, void *bytes, size_t size);

/* "name+0xOFFSET/0xSIZE", as in the kernel's stack traces, or NULL. To be freed. */
char *kernel_text_describe(struct kernel_text *text, uint64_t runtime_addr);

/* 0 if unknown or hidden. Linux 6.1 takes milliseconds over it. */
uint64_t kernel_text_addr_of(struct kernel_text *text, const char *name);
