/* The real CPU as a reference: a child under ptrace that runs given code from a given state. */
#pragma once

#include "tests/support/process_tracer.h"

enum {
	TEST_CODE_BYTES = 256,
	TEST_DATA_BYTES = 4096,
	TEST_VECTORS = 32,
	TEST_MASKS = 8,
};

struct machine_state {
	struct cpu_state cpu;
	uint64_t vectors[TEST_VECTORS][VECTOR_LANES]; /* lanes that the CPU lacks never change */
	uint64_t masks[TEST_MASKS];
	uint8_t data[TEST_DATA_BYTES];
};

struct test_cpu {
	pid_t pid;
	uint8_t *code, *data; /* shared with the child, at the same addresses, below 4 GiB */
	struct user_regs_struct regs;
	uint8_t *xsave, *first_xsave;
	size_t xsave_size;
	uint32_t xsave_offsets[8]; /* by component; 0 if the CPU lacks it */
};

struct test_cpu *test_cpu_new(void);
void test_cpu_free(struct test_cpu *cpu);

/* Puts the code, followed by breakpoints, and the state's data in place. */
void test_cpu_load(struct test_cpu *cpu, const uint8_t *code, size_t size,
		   const struct machine_state *state);

/* Runs one instruction, or else up to a breakpoint. False if the code faults. */
bool test_cpu_run(struct test_cpu *cpu, struct machine_state *state, bool single_step);

bool test_cpu_has_lane(const struct test_cpu *cpu, size_t vector, size_t lane);
