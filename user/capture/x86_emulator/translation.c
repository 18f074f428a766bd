#include "capture/x86_emulator/translation.h"

uint8_t translation_emit(struct translation *tr, struct trace_op op)
{
	op.place = tr->instruction->addr;
	if (trace_op_is_jump(&op))
		op.hint = 0;
	if (tr->count < MAX_OPS_PER_INSTRUCTION)
		tr->ops[tr->count++] = op;
	else
		tr->failed = true;
	return op.dst;
}

uint8_t translation_temp(struct translation *tr)
{
	tr->failed |= SCALAR_TEMP + tr->temp_count >= SCALAR_MASK;
	return SCALAR_TEMP + tr->temp_count++;
}

int32_t translation_displace(struct translation *tr, int64_t value)
{
	tr->failed |= value != (int32_t)value;
	tr->displaced_ops |= 1 << tr->count;
	return (int32_t)value;
}

int scalar_number(ZydisRegister reg)
{
	if (reg >= ZYDIS_REGISTER_K0 && reg <= ZYDIS_REGISTER_K7)
		return SCALAR_MASK + (int)(reg - ZYDIS_REGISTER_K0);
	return x86_cpu_reg(reg);
}

int vector_number(ZydisRegister reg)
{
	if (reg < ZYDIS_REGISTER_XMM0 || reg > ZYDIS_REGISTER_ZMM31)
		return -1;
	return (int)(reg - ZYDIS_REGISTER_XMM0) % 32;
}

static uint8_t scalar_of(struct translation *tr, ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_NONE)
		return SCALAR_ZERO;

	int number = scalar_number(reg);
	tr->failed |= number < 0;
	return number;
}

static bool is_high_byte(operand_ref operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH;
}

/* Computes the address in `op` ahead of it, and leaves `op` using the result. */
static void fold_address(struct translation *tr, struct trace_op *op, uint8_t size)
{
	op->a = EMIT(tr, OP_ADDRESS, .size = size, .dst = translation_temp(tr), .a = op->a,
		     .b = op->b, .scale = op->scale, .imm = op->imm);
	op->b = SCALAR_ZERO;
	op->scale = 0;
	op->imm = 0;
}

uint8_t translation_access(struct translation *tr, operand_ref operand, struct trace_op op)
{
	const ZydisDecodedOperandMem *mem = &operand->mem;
	bool is_relative = mem->base == ZYDIS_REGISTER_RIP;
	bool has_segment = mem->type != ZYDIS_MEMOP_TYPE_AGEN;

	op.a = is_relative ? SCALAR_IP : scalar_of(tr, mem->base);
	op.b = scalar_of(tr, mem->index);
	op.scale = mem->scale ? __builtin_ctz(mem->scale) : 0;
	op.imm = translation_displace(tr, mem->disp.value +
						  (is_relative ? tr->instruction->length : 0));
	if (tr->instruction->decoded.address_width == 32)
		fold_address(tr, &op, 4);
	if (has_segment && mem->segment == ZYDIS_REGISTER_FS) {
		if (op.b != SCALAR_ZERO)
			fold_address(tr, &op, 8);
		op.b = SCALAR_FS;
	}
	tr->failed |= has_segment && mem->segment == ZYDIS_REGISTER_GS;
	return translation_emit(tr, op);
}

uint8_t translation_apply(struct translation *tr, operand_ref operand, struct trace_op op)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		op.b = translation_read(tr, operand);
		return translation_emit(tr, op);
	}

	uint64_t value = operand->imm.value.u;
	op.b = SCALAR_ZERO;
	op.imm = (int32_t)value;
	if (op.size == 8 && value != (uint64_t)op.imm) {
		op.b = EMIT(tr, OP_MOVE, .size = 8, .dst = translation_temp(tr),
			    .imm = (int32_t)((value - op.imm) >> 32));
		op.scale = 32;
	}
	return translation_emit(tr, op);
}

uint8_t translation_read(struct translation *tr, operand_ref operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return EMIT(tr, OP_MOVE, .size = 8, .dst = translation_temp(tr),
			    .imm = (int32_t)operand->imm.value.u);
	if (operand_is_memory(operand)) {
		struct trace_op load = { .code = OP_LOAD,
					 .size = operand_size(operand),
					 .dst = translation_temp(tr) };

		return translation_access(tr, operand, load);
	}

	uint8_t reg = scalar_of(tr, operand->reg.value);
	if (!is_high_byte(operand))
		return reg;
	return EMIT(tr, OP_SHIFT_RIGHT, .size = 4, .dst = translation_temp(tr), .a = reg, .imm = 8);
}

uint8_t translation_target(struct translation *tr, operand_ref operand)
{
	if (operand_is_memory(operand) || is_high_byte(operand))
		return translation_temp(tr);
	return scalar_of(tr, operand->reg.value);
}

void translation_write(struct translation *tr, operand_ref operand, uint8_t value)
{
	if (operand_is_memory(operand)) {
		struct trace_op store = { .code = OP_STORE,
					  .size = operand_size(operand),
					  .dst = value };

		translation_access(tr, operand, store);
		return;
	}

	uint8_t reg = scalar_of(tr, operand->reg.value);
	if (is_high_byte(operand)) {
		EMIT(tr, OP_AND, .size = 4, .dst = SCALAR_DISCARD, .a = value, .imm = 0xff);
		EMIT(tr, OP_AND, .size = 2, .dst = reg, .a = reg, .imm = 0xff);
		EMIT(tr, OP_OR, .size = 2, .dst = reg, .a = reg, .b = SCALAR_DISCARD, .scale = 8);
	} else if (reg != value) {
		EMIT(tr, OP_MOVE, .size = operand_size(operand), .dst = reg, .b = value);
	}
}
