/*
 * The terms in which a profile describes a recording. Their values are saved in files. The stages
 * that come before the profile speak in these terms too, and know nothing else of it.
 */
#pragma once

#include <stdint.h>

#include "bpf/stack_end.h"
#include "bpf/trace_end.h"

#define NO_CPU UINT16_MAX
#define VDSO_PATH "[vdso]"
#define KERNEL_PATH "[kernel.kallsyms]"

enum {
	MAX_INLINE_DEPTH = 128
};

enum capture_method {
	METHOD_BPF,
	METHOD_STACK_COPY, /* perf events without BPF */
	METHOD_PERF_DATA,
	METHOD_FOLDED,
};

enum branch_source {
	BRANCH_SOURCE_NONE,
	BRANCH_SOURCE_HARDWARE,
	BRANCH_SOURCE_EMULATED,
};

enum event_flag {
	EVENT_COUNTS_NS = 1, /* its period is in nanoseconds */
	EVENT_PRECISE = 2,   /* a sample names the instruction that caused it */
	EVENT_OFF_CPU = 4,   /* blocked time, never to be added to CPU time */
};

enum object_kind {
	OBJECT_FILE, /* the vDSO too */
	OBJECT_KERNEL,
	OBJECT_JIT,
	OBJECT_UNKNOWN, /* for addresses outside every mapping */
};

/* With neither of the first two, prediction is not known. */
enum branch_flag {
	BRANCH_MISPREDICTED = 1,
	BRANCH_PREDICTED = 2,
	BRANCH_IN_TRANSACTION = 4,
	BRANCH_ABORT = 8,
	BRANCH_AFTER_GAP = 16, /* execution did not run straight here from the record before */
};
