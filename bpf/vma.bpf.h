/*
 * Finds the mapping at an address of the current task, as it is now. bpf_find_vma() answers only
 * once per sample, so this descends the kernel's maple tree of mappings itself, without its lock.
 * Whatever it arrives at is believed only if it is of this address space and holds the address:
 * a race, or a kernel that lays the tree out otherwise, finds nothing.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/types.h"
#include "vmlinux/vmlinux.h"

/* A node is its parent, then the last address of each child but one, then the children. */
enum {
	MAPLE_NODE_WORDS = 32,
	MAPLE_NODE_ALIGN = 256,
	MAPLE_TYPE_SHIFT = 3, /* a pointer to a node holds its type in the low bits */
	MAPLE_TYPE_MASK = 15,
	MAPLE_LEAF = 1,
	MAPLE_LEAF_CHILDREN = 16,
	MAPLE_INNER = 3,
	MAPLE_INNER_CHILDREN = 10,
	MAPLE_MAX_HEIGHT = 8,
};

/* Holds each node in turn, and then the mapping. */
struct vma_search {
	__u64 words[MAPLE_NODE_WORDS];
};

/* The bounds ascend, and are 0 beyond the last child. Counting spares the verifier a path each. */
static __always_inline __u64 maple_child(const __u64 *node, __u32 children, __u64 addr)
{
	__u64 passed = 0;

#pragma nounroll
	for (__u32 i = 1; i < children; i++)
		passed += ((node[i] - addr) & ~(node[i] | (node[i] - 1))) >> 63;
	return node[(children + passed) % MAPLE_NODE_WORDS];
}

static __always_inline bool vma_layout_is_known(const struct mm_struct *mm)
{
	const struct vm_area_struct *vma = NULL;

	return bpf_core_field_exists(mm->mm_mt.ma_root) && bpf_core_field_exists(vma->vm_flags) &&
	       bpf_core_field_exists(vma->anon_vma) && bpf_core_field_exists(vma->vm_pgoff) &&
	       bpf_core_type_size(struct vm_area_struct) <= MAPLE_NODE_WORDS * sizeof(__u64);
}

/* Returns a copy, held in `search`, or NULL. */
static __always_inline const struct vm_area_struct *vma_find(struct vma_search *search,
							     const struct mm_struct *mm, __u64 addr)
{
	const struct vm_area_struct *vma = (void *)search->words;
	__u64 type = MAPLE_INNER;

	if (!vma_layout_is_known(mm) || (__s64)addr < 0)
		return NULL;

	__u64 node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
#pragma nounroll
	for (__u32 level = 0; level < MAPLE_MAX_HEIGHT && type == MAPLE_INNER; level++) {
		if (bpf_probe_read_kernel(search->words, sizeof(search->words),
					  (void *)(node & -MAPLE_NODE_ALIGN)) < 0)
			return NULL;
		type = node >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK;
		node = type == MAPLE_LEAF ? maple_child(search->words, MAPLE_LEAF_CHILDREN, addr)
					  : maple_child(search->words, MAPLE_INNER_CHILDREN, addr);
	}
	if (type != MAPLE_LEAF ||
	    bpf_probe_read_kernel(search->words, bpf_core_type_size(struct vm_area_struct),
				  (void *)node) < 0)
		return NULL;
	return vma->vm_mm == mm && addr >= vma->vm_start && addr < vma->vm_end ? vma : NULL;
}
