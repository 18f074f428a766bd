/* What lets one source file compile both as BPF and as part of the loader. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#define SHARED_INLINE static inline __attribute__((always_inline, unused))

/*
 * The slots of struct cpu_state that a stack walk uses, named by role. Each architecture puts its
 * registers of those roles there, and any others that it needs in the remaining slots.
 */
enum reg_role {
	ROLE_RESULT = 0, /* of a system call; no caller relies on it */
	ROLE_LR = 2,	 /* the link register, where there is one */
	ROLE_BASE = 3,	 /* a second frame pointer, as in frames that realign the stack */
	ROLE_FP = 6,
	ROLE_SP = 7,
	REG_SLOTS = 16,
};

#define REG_BIT(slot) (1U << (slot))

struct cpu_state {
	__u64 regs[REG_SLOTS];
	__u64 ip;
	__u64 flags;
	__u64 thread_pointer; /* 0 if not known */
};
