/*
 * The few of the kernel's types that our BPF objects name. Left to itself, libbpf parses all of the
 * kernel's BTF for each object, and searches all of it for each name.
 */
#pragma once

#include "base/memory.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* An object's ELF file, as its skeleton holds it. */
struct bpf_image {
	const void *bytes;
	size_t size;
};

/*
 * Returns a descriptor of a file for libbpf's btf_custom_path, or -1. It has the kernel's types of
 * the names that the objects use and all that these contain. Pointers in it lead to void.
 */
int btf_subset_make(const struct bpf_image *images, size_t count);
