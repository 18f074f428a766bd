/*
 * Checks the branch emulator against the CPU: stops a program at random moments, emulates from
 * there, then single-steps it from the same state.
 */
#pragma once

#include "base/memory.h"
#include "bpf/trace_end.h"

struct stepping_totals {
	uint64_t points, records, identical_records;
	uint64_t wrong_registers; /* that were claimed to be known after a full trace */
	uint64_t ends[TRACE_END_COUNT];
};

struct stepping_config {
	char *const *argv; /* run again whenever it ends, with its output discarded */
	uint64_t points;
	unsigned mean_gap_us;
	unsigned seed;
	bool lists_ends; /* prints the instruction at which each short trace ended */
};

/* Prints each difference. False if the program cannot be run under ptrace. */
bool stepping_check(const struct stepping_config *config, struct stepping_totals *totals);
