/* Runs the branch emulator in user space, on a child that is stopped under ptrace. */
#pragma once

#include <sys/user.h>

#include "base/memory.h"
#include "bpf/x86/trace_state.h"

struct process_tracer;

struct process_tracer *process_tracer_new(pid_t pid);
void process_tracer_free(struct process_tracer *host);
DEFINE_AUTO(process_tracer)

/* Each is read when first needed, and kept until it is forgotten. */
void process_tracer_forget_mappings(struct process_tracer *host);
void process_tracer_forget_code(struct process_tracer *host);

/* May change the emulator's state before its first step. */
typedef void tracer_hook(struct tracer *t, const void *context);

/* Translates code as it is needed. The result is valid until the next run. */
const struct tracer *process_tracer_run(struct process_tracer *host, const struct cpu_state *state,
					tracer_hook *prepare, const void *context);

/* The oldest is number 0. */
static inline const struct branch_entry *traced_branch(const struct tracer *t, size_t number)
{
	return &t->records[MAX_BRANCH_RECORDS - 1 - number];
}

/* Where each enum cpu_reg lies among ptrace's registers. */
unsigned long long *ptrace_reg(struct user_regs_struct *regs, enum cpu_reg reg);
struct cpu_state state_from_ptrace(struct user_regs_struct *regs);

/* Whether every bit that the emulator claims to know is right. */
static inline bool value_admits(struct trace_value value, uint64_t real)
{
	return !((value.bits ^ real) & ~value.unknown);
}
