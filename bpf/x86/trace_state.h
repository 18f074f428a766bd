/*
 * The branch emulator's private copy of a thread. The interpreter, bpf/x86/trace_run.h, is compiled
 * both as BPF and as ordinary C.
 *
 * Its larger steps are global functions in BPF, which the verifier checks once each. Linux 6.1
 * cannot be told that their argument is never NULL, so each starts with TRACE_ENTER(). Unless said
 * otherwise they return an enum trace_end, which is TRACE_NONE to go on. Calls may nest only eight
 * deep, and where the kernel guards against speculation each return costs more than an operation.
 */
#pragma once

#include "bpf/abi.h"
#include "bpf/x86/trace_op.h"

#ifdef __bpf__
#define TRACE_FUNCTION __attribute__((noinline)) int
#define TRACE_ENTER(t)                                                                             \
	if (!(t))                                                                                  \
	return TRACE_UNMODELLED
/* Keeps clang from proving a bound by means that the verifier cannot follow. */
#define TRACE_OPAQUE(variable) asm volatile("" : "+r"(variable))
#define TRACE_ROLLED _Pragma("nounroll") /* loading takes time for every instruction */
#else
#define TRACE_FUNCTION static int
#define TRACE_ENTER(t) (void)(t)
#define TRACE_OPAQUE(variable) (void)(variable)
#define TRACE_ROLLED
#endif

enum {
	/* These bound the time that a trace takes from its thread. */
	TRACE_STEPS_PER_ROUND = 16,
	TRACE_ROUNDS = 15,

	TRACE_LINE_BYTES = 128,
	TRACE_LINES = 64,
	TRACE_LINE_SLOTS = 256,
	TRACE_REGIONS = 16,
};

/*
 * A bit of `bits` means nothing where that of `unknown` is set. Copy one into a variable before
 * passing it to a function: clang 14 reads an argument that is still in memory a byte at a time.
 */
struct trace_value {
	__u64 bits, unknown;
};

/* Some of the thread's memory with the trace's own stores applied. */
struct trace_line {
	__u64 addr;
	__u64 is_writable;
	/* A word more than is used, so that any byte can start a whole-word access. */
	__u8 bits[TRACE_LINE_BYTES + 8], unknown[TRACE_LINE_BYTES + 8];
};

enum region_access {
	REGION_READ = 1, /* ordinary memory, never a device's */
	REGION_WRITE = 2,
	REGION_FIXED_CODE = 4, /* executable, and certain to equal its file */
};

/* One mapping. */
struct trace_region {
	__u64 start, size;
	__u64 file;		/* of fixed code: differs between files, and after a write to one */
	__u64 file_offset;	/* of `start` */
	struct trace_span span; /* all zeros until the loader has seen the file */
	__u64 access;		/* enum region_access */
};

enum {
	TRACE_TYPE_SHIFT = 20 /* of the PERF_BR type in a record's flags */
};

struct region_cache {
	__u64 count; /* ever added: when all are in use, the oldest is replaced */
	struct trace_region regions[TRACE_REGIONS];
};

struct tracer {
	struct trace_op op;	  /* a copy of the current one, for global functions */
	struct trace_value datum; /* a loaded value, one to store, or a result */
	__u32 flags, unknown_flags;
	__u32 position; /* of the next operation */
	__u32 end;	/* enum trace_end */
	__u32 record_count, line_count;
	__u64 code_file;	     /* of the mapping last entered */
	__u64 code_start, code_size; /* the part of it that has places */
	__u64 code_bias;	     /* a runtime address less its place */
	__u64 live_vectors;	     /* the others are wholly unknown, whatever they hold */

	struct branch_entry records[MAX_BRANCH_RECORDS]; /* filled from the end: newest first */
	struct region_cache code_regions; /* code can be patched at any time, so each trace looks */
	struct region_cache data_regions; /* kept until the host empties it */
	__u64 line_slots[TRACE_LINE_SLOTS / 8]; /* bytes: a hash table of line numbers, from 1 */
	struct trace_line lines[TRACE_LINES];
	struct trace_value scalars[256]; /* so that any byte is a valid index */
	struct trace_value vectors[VECTOR_COUNT][VECTOR_LANES];
};

SHARED_INLINE struct trace_value *scalar(struct tracer *t, __u8 number)
{
	return &t->scalars[number];
}

/*
 * BPF has no conditional move, and a mispredicted jump costs more than a whole operation, so the
 * interpreter prefers arithmetic. Each of these yields all ones or all zeros.
 */
SHARED_INLINE __u64 all_if_negative(__u64 value)
{
	TRACE_OPAQUE(value);
	return (__s64)value >> 63;
}

SHARED_INLINE __u64 all_if_any(__u64 value)
{
	__u64 negated = -value;

	TRACE_OPAQUE(negated);
	return all_if_negative(value | negated);
}

SHARED_INLINE __u64 choose_bits(__u64 mask, __u64 if_set, __u64 if_clear)
{
	return if_clear ^ ((if_set ^ if_clear) & mask);
}

SHARED_INLINE struct trace_value choose_value(__u64 mask, struct trace_value if_set,
					      struct trace_value if_clear)
{
	return (struct trace_value){ choose_bits(mask, if_set.bits, if_clear.bits),
				     choose_bits(mask, if_set.unknown, if_clear.unknown) };
}

/* How far to shift a value of 1 to 8 bytes to put its sign at the top. */
SHARED_INLINE __u32 spare_bits(__u32 size)
{
	return -size * 8 % 64;
}

SHARED_INLINE __u64 size_mask(__u32 size)
{
	return ~0ULL >> spare_bits(size);
}

SHARED_INLINE __u64 sign_extend(__u64 value, __u32 size)
{
	return (__s64)(value << spare_bits(size)) >> spare_bits(size);
}
