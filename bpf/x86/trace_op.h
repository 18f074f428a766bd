/*
 * The operations that x86-64 code is translated into, and the table that holds them. The loader
 * writes the table while BPF reads it, so but for the hints of jumps it is only ever added to.
 *
 * Each file's code gets a span of one 32-bit space, and a position in it is called a "place".
 * Operations name no runtime address, so they serve every process that maps the file.
 */
#pragma once

#include "bpf/x86/registers.h"

/* Scalar registers beyond those of enum cpu_reg. */
enum trace_reg {
	SCALAR_ZERO = CPU_REG_COUNT,
	SCALAR_IP, /* the runtime address of the current instruction */
	SCALAR_FS,
	SCALAR_DISCARD,
	SCALAR_TEMP,		       /* four of them */
	SCALAR_MASK = SCALAR_TEMP + 4, /* k0 to k7 */
	SCALAR_COUNT = SCALAR_MASK + 8,
};

enum {
	VECTOR_BYTES = 64,
	VECTOR_LANES = VECTOR_BYTES / 8,
	VECTOR_ZERO = 32,
	VECTOR_UNKNOWN, /* never written */
	VECTOR_TEMP,	/* and those after it */
	VECTOR_COUNT = 64,
};

enum trace_flag {
	FLAG_OVERFLOW = 1,
	FLAG_CARRY = 2,
	FLAG_ZERO = 4,
	FLAG_SIGN = 8,
	FLAG_ALL = 15,
	FLAG_PARITY = 16, /* always unknown: compilers test it only for floating point */
};

/* x86's condition codes are 0 to 15, and an odd one is the opposite of the one before. */
enum trace_condition {
	IF_CARRY = 2,
	IF_ZERO = 4,
	IF_NOT_ZERO = 5,
};

/*
 * Below, Y is (b << scale) + imm, and M is the memory at a + Y. Results are `size` bytes wide, and
 * are written as x86 does: 4 bytes clear the rest of the register, and 1 or 2 leave it.
 */
enum trace_opcode {
	/* The interpreter tells these apart by their order. */
	OP_LOAD,   /* dst = M, zero-extended; then SP += (signed) aux */
	OP_STORE,  /* M = dst; then SP += (signed) aux */
	OP_BRANCH, /* go to a + imm if condition aux holds; dst is the PERF_BR type, 0 for no record
		    */
	OP_JUMP,   /* the same, always */
	OP_BRANCH_IF_CLEAR, /* the same, if RCX is 0 */
	OP_FORGET,	    /* dst becomes unknown, as do the vectors whose bits are set in imm */
	OP_ADDRESS,	    /* dst = a + Y */
	OP_MOVE,	    /* dst = Y */
	OP_EXTEND,	    /* dst = the low aux bytes of a, sign-extended, and masked by imm */

	/* These take their zero and sign flags from their result. */
	OP_ADD, /* dst = a + Y, and the carry if aux */
	OP_SUB, /* dst = a - Y, and the carry if aux */
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT, /* dst = a shifted by Y */
	OP_SHIFT_RIGHT,
	OP_SHIFT_SIGNED,
	OP_ROTATE_LEFT,
	OP_COUNT_ZEROS, /* of Y: leading if aux, else trailing */

	OP_COUNT_ONES,
	OP_BIT_INDEX, /* of the highest set bit if aux, else the lowest */
	OP_MULTIPLY,  /* dst = a * Y; aux holds enum trace_product bits */
	OP_SELECT,    /* dst = condition aux ? Y : a */
	OP_SWAP_BYTES,

	OP_DIVIDE, /* DX:AX by Y, as x86 does; signed if aux */
	OP_STOP,   /* aux is the enum trace_end */
	OP_REPEAT, /* rep movs if aux, else rep stos */

	/* Here dst, a and b are vectors, but for addresses and where said. */
	OP_VECTOR_LOAD,
	OP_VECTOR_STORE,
	OP_VECTOR_EXTRACT, /* scalar dst = the bytes at offset imm of a, zero-extended */
	OP_VECTOR_SIGNS,   /* scalar dst = the top bit of each byte of a */
	OP_VECTOR_PACK,	   /* 16 bytes from scalars a and b */
	OP_VECTOR_BLEND,   /* each byte from a, or from dst, as the bits of scalar b say */
	/* The elements of these are 1 << scale bytes wide. */
	OP_VECTOR_BROADCAST, /* of scalar a */
	OP_VECTOR_MOVE,
	OP_VECTOR_LOGIC, /* imm is a truth table, indexed by the bits of dst, a and b */
	OP_VECTOR_ADD,
	OP_VECTOR_SUB,
	OP_VECTOR_EQUAL,
	OP_VECTOR_MIN, /* unsigned */
};

enum trace_product {
	PRODUCT_SIGNED = 1,
	PRODUCT_HIGH = 2,
};

struct __attribute__((aligned(8))) trace_op {
	__u32 place; /* of the instruction, which may take several operations */
	__s32 imm;
	__u8 code; /* enum trace_opcode */
	__u8 dst, a;
	__u8 aux; /* for an operation that writes a vector: whether to clear it beyond `size` */
	union {
		struct {
			__u8 b, scale, size;
			__u8 flags; /* enum trace_flag: computed ones, and above them spoiled ones
				     */
		};
		__u32 hint; /* of a jump: the position that it probably leads to */
	};
};

_Static_assert(sizeof(struct trace_op) == 16, "no hidden padding");

SHARED_INLINE bool trace_op_is_jump(const struct trace_op *op)
{
	return op->code >= OP_BRANCH && op->code <= OP_BRANCH_IF_CLEAR;
}

/* Where a file's code lies: a file offset below `size` has the place `base` + offset. */
struct trace_span {
	__u32 base, size;
};

/*
 * The index is a hash table with linear probing, from a place to its first operation. A slot is 0
 * if free, else some bits of the place's hash above the operation's position, which is never 0.
 */
enum {
	TRACE_FIRST_POSITION = 1,
	TRACE_POSITION_BITS = 22,
	TRACE_POSITION_MASK = (1 << TRACE_POSITION_BITS) - 1,
	TRACE_SLOTS_PER_OP = 2,
	TRACE_MAX_PROBES = 48, /* which a table under half full all but never needs */
};

SHARED_INLINE __u32 trace_place_hash(__u32 place)
{
	return place * 0x9e3779b97f4a7c15 >> 32;
}

SHARED_INLINE __u32 trace_slot(__u32 hash, __u32 position)
{
	return (hash & ~TRACE_POSITION_MASK) | position;
}
