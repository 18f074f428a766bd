/* What the BPF programs need to know of x86-64. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/abi.h"
#include "bpf/x86/registers.h"
#include "vmlinux/vmlinux.h"

enum {
	RED_ZONE_BYTES = 128 /* below SP, where a leaf may keep its saved registers */
};

/* The context of a perf_event program, whose layout is fixed: struct bpf_perf_event_data. */
struct sample_context {
	__u64 general_regs[16];
	__u64 ip, cs, flags, sp, ss;
	__u64 period;
};

static __always_inline bool interrupted_user_mode(const struct sample_context *context)
{
	/* Linux 6.1 rejects a load of part of this field. */
	return *(const volatile __u64 *)&context->cs & 3;
}

/* Other CPUs see the value only after all that was stored before it. x86 keeps stores in order. */
static __always_inline void store_after_all(__u64 *word, __u64 value)
{
	barrier();
	*(volatile __u64 *)word = value;
}

/* Starts a walk from the registers with which the task last left user mode. */
static __always_inline void cursor_start(struct unwind_cursor *cursor, struct task_struct *task)
{
	const struct pt_regs *from = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 *regs = cursor->state.regs;

	regs[CPU_AX] = from->ax;
	regs[CPU_DX] = from->dx;
	regs[CPU_CX] = from->cx;
	regs[CPU_BX] = from->bx;
	regs[CPU_SI] = from->si;
	regs[CPU_DI] = from->di;
	regs[CPU_BP] = from->bp;
	regs[CPU_SP] = from->sp;
	regs[CPU_R8] = from->r8;
	regs[CPU_R9] = from->r9;
	regs[CPU_R10] = from->r10;
	regs[CPU_R11] = from->r11;
	regs[CPU_R12] = from->r12;
	regs[CPU_R13] = from->r13;
	regs[CPU_R14] = from->r14;
	regs[CPU_R15] = from->r15;
	cursor->state.ip = from->ip;
	cursor->state.flags = from->flags;
	cursor->state.thread_pointer = task->thread.fsbase;
	cursor->known_regs = (1U << CPU_REG_COUNT) - 1;
	cursor->ip_is_return = false;
	cursor->word_size = (__u16)from->cs == USER32_CS ? 4 : 8;
}
