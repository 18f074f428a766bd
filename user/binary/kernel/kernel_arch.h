/* The part of an architecture's table that is about its kernel's code. */
#pragma once

#include "base/memory.h"

struct arch_kernel {
	uint64_t linked_text_addr; /* where _text is unless the kernel was placed at random */
	uint64_t max_image_bytes;

	/*
	 * `code` is a function that ran at `runtime_addr`, in a kernel whose _text was at
	 * `text_addr`. Addresses in the kernel's image become those that it was linked at, and
	 * other kernel addresses 0, so that the copy does not tell where the kernel was placed.
	 */
	void (*hide_addresses)(uint8_t *code, size_t size, uint64_t runtime_addr,
			       uint64_t text_addr);

	/* Whether the function's repeated stores, other than to its stack, fill whole pages. */
	bool (*fills_pages)(const char *function);

	/* A name that the function may have besides, and is better known by, or NULL. To be freed.
	 */
	char *(*better_alias)(const char *name);
};
