/*
 * One instruction on its way to operations, and the reading and writing of its operands. A form
 * that a translator cannot handle sets `failed`; its operations are then dropped, so none need
 * check.
 */
#pragma once

#include "capture/x86_emulator/translate.h"

typedef const ZydisDecodedOperand *operand_ref;

struct translation {
	const struct x86_instruction *instruction;
	operand_ref operands[ZYDIS_MAX_OPERAND_COUNT_VISIBLE]; /* without an AVX-512 write mask */
	size_t operand_count;
	uint8_t size;  /* of the first operand */
	uint8_t flags; /* the instruction's effect, as in struct trace_op */
	uint8_t temp_count, vector_temp_count;
	uint16_t displaced_ops; /* as in translate_instruction() */
	bool failed;
	size_t count;
	struct trace_op *ops;
};

/* The operands of the translation `tr`, in Intel's order. */
#define FIRST (tr->operands[0])
#define SECOND (tr->operands[1])
#define LAST (tr->operands[tr->operand_count - 1])
#define LAST_BUT_ONE (tr->operands[tr->operand_count - 2])

#define SPOILED(flags) ((flags) << 4)

/* Appends an operation, given as its fields, and yields its dst. Unless given, a and b are zero. */
#define EMIT(tr, ...)                                                                              \
	({                                                                                         \
		_Pragma("GCC diagnostic push");                                                    \
		_Pragma("GCC diagnostic ignored \"-Woverride-init\"");                             \
		struct trace_op op_ = { .a = SCALAR_ZERO, .b = SCALAR_ZERO, .code = __VA_ARGS__ }; \
		_Pragma("GCC diagnostic pop");                                                     \
		translation_emit(tr, op_);                                                         \
	})

uint8_t translation_emit(struct translation *tr, struct trace_op op);
uint8_t translation_temp(struct translation *tr);

/* The imm of the next operation, given as the displacement plus a constant. */
int32_t translation_displace(struct translation *tr, int64_t value);

/* -1 if the register is none of the emulator's. */
int scalar_number(ZydisRegister reg);
int vector_number(ZydisRegister reg);

/* Emits `op` with a, b, scale and imm set to a memory operand's address. Returns its dst. */
uint8_t translation_access(struct translation *tr, operand_ref operand, struct trace_op op);

/* A scalar whose low bytes hold the operand. */
uint8_t translation_read(struct translation *tr, operand_ref operand);

/* Emits `op` with Y set to the operand. Returns its dst. */
uint8_t translation_apply(struct translation *tr, operand_ref operand, struct trace_op op);

/* Where to compute a result for the operand, before passing it to translation_write(). */
uint8_t translation_target(struct translation *tr, operand_ref operand);
void translation_write(struct translation *tr, operand_ref operand, uint8_t value);

/* Each returns false, having done nothing, for an instruction that is not of its kind. */
bool translate_integer(struct translation *tr);
bool translate_vector(struct translation *tr);

static inline uint8_t operand_size(operand_ref operand)
{
	return operand->size / 8;
}

static inline bool operand_is_memory(operand_ref operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static inline bool operands_are_one_register(operand_ref a, operand_ref b)
{
	return a->type == ZYDIS_OPERAND_TYPE_REGISTER && b->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       a->reg.value == b->reg.value;
}

static inline ZydisMnemonic translation_mnemonic(const struct translation *tr)
{
	return tr->instruction->decoded.mnemonic;
}

/* Of a jump, move or set on a condition. */
static inline uint8_t translation_condition(const struct translation *tr)
{
	return tr->instruction->decoded.opcode % 16;
}
