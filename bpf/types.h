/* What lets one source file compile both as BPF and as part of the loader. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#define SHARED_INLINE static inline __attribute__((always_inline, unused))

/* x86-64 registers, in DWARF's order. 32-bit code uses the slots of the same names. */
enum cpu_reg {
	CPU_AX,
	CPU_DX,
	CPU_CX,
	CPU_BX,
	CPU_SI,
	CPU_DI,
	CPU_BP,
	CPU_SP,
	CPU_R8,
	CPU_R9,
	CPU_R10,
	CPU_R11,
	CPU_R12,
	CPU_R13,
	CPU_R14,
	CPU_R15,
	CPU_REG_COUNT,
};

struct cpu_state {
	__u64 regs[CPU_REG_COUNT];
	__u64 ip;
	__u64 flags;
	__u64 fs_base; /* 0 if not known */
};
