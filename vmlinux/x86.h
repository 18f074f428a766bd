/* The x86-64 part of vmlinux.h. */
#pragma once

#define USER32_CS 0x23

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long ip, cs, flags, sp;
};

struct thread_struct {
	unsigned long fsbase;
};

typedef struct {
	__u64 ctx_id; /* unique to the address space, and never used again */
	void *vdso;
} mm_context_t;
