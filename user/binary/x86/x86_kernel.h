/* What is known of the x86 kernel's code, and how to hide in a copy where it was placed. */
#pragma once

#include "base/memory.h"

#define IMAGE_AREA_START UINT64_C(0xffffffff80000000)
#define LINKED_TEXT_ADDR UINT64_C(0xffffffff81000000)
#define MAX_IMAGE_BYTES (256 << 20)
#define KERNEL_PAGE_BYTES 4096

/*
 * `code` is a function that ran at `runtime_addr`, in a kernel whose _text was at `text_addr`.
 * Addresses in the kernel's image become those that it was linked at, and other kernel addresses 0.
 */
void x86_kernel_hide_addresses(uint8_t *code, size_t size, uint64_t runtime_addr,
			       uint64_t text_addr);

/* Whether the function's repeated stores, other than to its stack, fill whole pages. */
bool x86_kernel_fills_pages(const char *function);
