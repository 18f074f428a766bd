/* The slots of x86-64's registers in struct cpu_state. 32-bit code uses those of the same names. */
#pragma once

#include "bpf/types.h"

/* In DWARF's order. */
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

_Static_assert((int)CPU_AX == ROLE_RESULT && (int)CPU_BX == ROLE_BASE && (int)CPU_BP == ROLE_FP &&
		       (int)CPU_SP == ROLE_SP && (int)CPU_REG_COUNT == REG_SLOTS,
	       "each role has its register");
