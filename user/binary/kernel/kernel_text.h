/* The running kernel's code, read through BPF: many machines have no /proc/kcore. */
#pragma once

#include "base/memory.h"

struct kernel_text;

/* Loads nothing until the first read. */
struct kernel_text *kernel_text_new(void);
void kernel_text_free(struct kernel_text *text);

/* Returns whether all of it was read. It takes the privileges that recording with BPF does. */
bool kernel_text_read(struct kernel_text *text, uint64_t runtime_addr, void *bytes, size_t size);
