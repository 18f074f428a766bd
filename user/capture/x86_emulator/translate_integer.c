/* General-purpose instructions. */
#include "capture/x86_emulator/translation.h"

/* `code` and `aux` are those of the instruction's main operation. */
struct integer_form {
	void (*translate)(struct translation *tr, struct integer_form form);
	uint8_t code, aux;
};

/* The main operation, on `a`, with the instruction's size and flags. */
static struct trace_op main_op(const struct translation *tr, struct integer_form form, uint8_t dst,
			       uint8_t a)
{
	return (struct trace_op){ .code = form.code,
				  .size = tr->size,
				  .dst = dst,
				  .a = a,
				  .b = SCALAR_ZERO,
				  .flags = tr->flags,
				  .aux = form.aux };
}

/* Computes the first operand from `a` and the operand `y`. */
static void compute(struct translation *tr, struct integer_form form, uint8_t a, operand_ref y)
{
	struct trace_op op = main_op(tr, form, translation_target(tr, FIRST), a);

	translation_write(tr, FIRST, translation_apply(tr, y, op));
}

/* A load leaves the rest of a register zero, which suits only the wider destinations. */
static bool load_directly(struct translation *tr)
{
	if (!operand_is_memory(SECOND) || tr->size < 4)
		return false;
	translation_access(tr, SECOND,
			   (struct trace_op){ .code = OP_LOAD,
					      .size = operand_size(SECOND),
					      .dst = translation_target(tr, FIRST) });
	return true;
}

static void move(struct translation *tr, struct integer_form form)
{
	if (operand_is_memory(FIRST)) {
		bool is_zero = SECOND->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !SECOND->imm.value.u;

		translation_write(tr, FIRST, is_zero ? SCALAR_ZERO : translation_read(tr, SECOND));
	} else if (!load_directly(tr)) {
		compute(tr, form, SCALAR_ZERO, SECOND);
	}
}

static void zero_extend(struct translation *tr, struct integer_form form UNUSED)
{
	if (!load_directly(tr))
		EMIT(tr, OP_EXTEND, .size = tr->size, .dst = translation_target(tr, FIRST),
		     .a = translation_read(tr, SECOND), .imm = (1 << SECOND->size) - 1, .aux = 8);
}

static void sign_extend(struct translation *tr, struct integer_form form UNUSED)
{
	EMIT(tr, OP_EXTEND, .size = tr->size, .dst = translation_target(tr, FIRST),
	     .a = translation_read(tr, SECOND), .imm = -1, .aux = operand_size(SECOND));
}

static void widen_ax(struct translation *tr, struct integer_form form)
{
	EMIT(tr, OP_EXTEND, .size = form.aux * 2, .dst = CPU_AX, .a = CPU_AX, .imm = -1,
	     .aux = form.aux);
}

static void sign_to_dx(struct translation *tr, struct integer_form form)
{
	EMIT(tr, OP_SHIFT_SIGNED, .size = form.aux, .dst = CPU_DX, .a = CPU_AX,
	     .imm = form.aux * 8 - 1);
}

static void load_address(struct translation *tr, struct integer_form form)
{
	translation_access(tr, SECOND, main_op(tr, form, translation_target(tr, FIRST), 0));
}

static void unary(struct translation *tr, struct integer_form form)
{
	compute(tr, form, SCALAR_ZERO, LAST);
}

/* A CPU from before these instructions runs them as bsf and bsr. */
static void count_zeros(struct translation *tr, struct integer_form form)
{
	tr->failed |= !__builtin_cpu_supports("bmi");
	unary(tr, form);
}

static void swap_bytes(struct translation *tr, struct integer_form form)
{
	tr->failed |= tr->size == 2 && tr->operand_count == 1; /* undefined */
	unary(tr, form);
}

/* Also the forms with a destination of their own. */
static void binary(struct translation *tr, struct integer_form form)
{
	compute(tr, form, translation_read(tr, LAST_BUT_ONE), LAST);
}

/* With one register twice, the result does not depend on it, so it need not be known. */
static void cancelling(struct translation *tr, struct integer_form form)
{
	if (!operands_are_one_register(FIRST, SECOND)) {
		binary(tr, form);
		return;
	}

	struct trace_op op = main_op(tr, form, translation_target(tr, FIRST), SCALAR_ZERO);
	translation_write(tr, FIRST, translation_emit(tr, op));
}

static void compare(struct translation *tr, struct integer_form form)
{
	translation_apply(tr, SECOND,
			  main_op(tr, form, SCALAR_DISCARD, translation_read(tr, FIRST)));
}

static void with_constant(struct translation *tr, struct integer_form form)
{
	uint8_t result =
		EMIT(tr, form.code, .size = tr->size, .dst = translation_target(tr, FIRST),
		     .a = translation_read(tr, FIRST), .imm = (int8_t)form.aux, .flags = tr->flags);

	translation_write(tr, FIRST, result);
}

static void shift(struct translation *tr, struct integer_form form)
{
	if (tr->flags)
		tr->flags = FLAG_ALL | SPOILED(FLAG_OVERFLOW);
	binary(tr, form);
}

static void rotate(struct translation *tr, struct integer_form form)
{
	uint8_t count = translation_read(tr, LAST);

	if (form.aux)
		EMIT(tr, OP_SUB, .size = 8, .dst = SCALAR_DISCARD, .b = count);

	uint8_t result = EMIT(
		tr, OP_ROTATE_LEFT, .size = tr->size, .dst = translation_target(tr, FIRST),
		.a = translation_read(tr, LAST_BUT_ONE), .b = form.aux ? SCALAR_DISCARD : count,
		.flags = tr->flags ? SPOILED(FLAG_CARRY | FLAG_OVERFLOW) : 0);
	translation_write(tr, FIRST, result);
}

static void multiply_wide(struct translation *tr, struct integer_form form, uint8_t a,
			  const uint8_t halves[2])
{
	struct trace_op op = main_op(tr, form, translation_temp(tr), a);

	tr->failed |= tr->size == 1;
	op.b = translation_read(tr, LAST);
	uint8_t low = translation_emit(tr, op);
	op.aux |= PRODUCT_HIGH;
	op.dst = halves[1];
	translation_emit(tr, op);
	if (halves[0] != halves[1])
		EMIT(tr, OP_MOVE, .size = tr->size, .dst = halves[0], .b = low);
}

static void multiply(struct translation *tr, struct integer_form form)
{
	if (tr->operand_count == 1)
		multiply_wide(tr, form, CPU_AX, (const uint8_t[]){ CPU_AX, CPU_DX });
	else
		binary(tr, form);
}

static void multiply_dx(struct translation *tr, struct integer_form form)
{
	const uint8_t halves[] = { translation_target(tr, SECOND), translation_target(tr, FIRST) };

	multiply_wide(tr, form, CPU_DX, halves);
}

static void divide(struct translation *tr, struct integer_form form)
{
	tr->failed |= tr->size < 4;
	translation_apply(tr, FIRST, main_op(tr, form, SCALAR_DISCARD, SCALAR_ZERO));
}

static void push(struct translation *tr, struct integer_form form UNUSED)
{
	tr->failed |= tr->instruction->decoded.operand_width != 64;
	EMIT(tr, OP_STORE, .size = 8, .dst = translation_read(tr, FIRST), .a = CPU_SP, .imm = -8,
	     .aux = -8);
}

static void pop_into(struct translation *tr, uint8_t dst)
{
	tr->failed |= tr->instruction->decoded.operand_width != 64 || dst == CPU_SP;
	EMIT(tr, OP_LOAD, .size = 8, .dst = dst, .a = CPU_SP, .aux = 8);
}

static void pop(struct translation *tr, struct integer_form form UNUSED)
{
	tr->failed |= operand_is_memory(FIRST);
	pop_into(tr, translation_target(tr, FIRST));
}

static void leave(struct translation *tr, struct integer_form form UNUSED)
{
	EMIT(tr, OP_MOVE, .size = 8, .dst = CPU_SP, .b = CPU_BP);
	pop_into(tr, CPU_BP);
}

static uint8_t copy_of(struct translation *tr, operand_ref operand)
{
	uint8_t value = translation_read(tr, operand);

	if (value >= CPU_REG_COUNT)
		return value;
	return EMIT(tr, OP_MOVE, .size = 8, .dst = translation_temp(tr), .b = value);
}

/* xchg and xadd. Memory is written while its address's registers are as they were. */
static void exchange(struct translation *tr, struct integer_form form)
{
	uint8_t old = copy_of(tr, FIRST);
	uint8_t new = translation_apply(tr, SECOND, main_op(tr, form, translation_temp(tr), old));

	if (operand_is_memory(FIRST))
		translation_write(tr, FIRST, new);
	translation_write(tr, SECOND, old);
	if (!operand_is_memory(FIRST))
		translation_write(tr, FIRST, new);
}

static void compare_exchange(struct translation *tr, struct integer_form form)
{
	uint8_t old = translation_read(tr, FIRST), new = translation_read(tr, SECOND);

	tr->failed |= !operand_is_memory(FIRST);
	EMIT(tr, form.code, .size = tr->size, .dst = SCALAR_DISCARD, .a = CPU_AX, .b = old,
	     .flags = FLAG_ALL);
	EMIT(tr, OP_SELECT, .size = 8, .dst = SCALAR_DISCARD, .a = old, .b = new, .aux = IF_ZERO);
	translation_write(tr, FIRST, SCALAR_DISCARD);
	/* Where they are equal, even the upper half of RAX stays. */
	EMIT(tr, OP_SELECT, .size = tr->size == 4 ? 8 : tr->size, .dst = CPU_AX, .a = CPU_AX,
	     .b = old, .aux = IF_NOT_ZERO);
}

/* bt, and with a `code`, bts, btr and btc. */
static void test_bit(struct translation *tr, struct integer_form form)
{
	uint8_t value = translation_read(tr, FIRST), number = translation_read(tr, SECOND);
	uint8_t size = tr->size;

	tr->failed |= size == 2 ||
		      (operand_is_memory(FIRST) && SECOND->type != ZYDIS_OPERAND_TYPE_IMMEDIATE);
	EMIT(tr, OP_SHIFT_RIGHT, .size = size, .dst = SCALAR_DISCARD, .a = value, .b = number);
	EMIT(tr, OP_SHIFT_RIGHT, .size = size, .dst = SCALAR_DISCARD, .a = SCALAR_DISCARD, .imm = 1,
	     .flags = FLAG_CARRY | SPOILED(FLAG_OVERFLOW | FLAG_SIGN));
	if (form.code == OP_FORGET)
		return;

	uint8_t bit = EMIT(tr, OP_MOVE, .size = 8, .dst = SCALAR_DISCARD, .imm = (int8_t)form.aux);
	EMIT(tr, OP_ROTATE_LEFT, .size = size, .dst = bit, .a = bit, .b = number);
	translation_write(tr, FIRST,
			  EMIT(tr, form.code, .size = size, .dst = value, .a = value, .b = bit));
}

static void and_not(struct translation *tr, struct integer_form form)
{
	compute(tr, form,
		EMIT(tr, OP_XOR, .size = 8, .dst = SCALAR_DISCARD,
		     .a = translation_read(tr, SECOND), .imm = -1),
		LAST);
}

/* blsr and blsmsk combine x with x - 1, and blsi with -x. The carry is the subtraction's. */
static void lowest_bit(struct translation *tr, struct integer_form form)
{
	uint8_t value = translation_read(tr, SECOND);

	if (form.aux)
		EMIT(tr, OP_SUB, .size = tr->size, .dst = SCALAR_DISCARD, .b = value,
		     .flags = FLAG_CARRY);
	else
		EMIT(tr, OP_SUB, .size = tr->size, .dst = SCALAR_DISCARD, .a = value, .imm = 1,
		     .flags = FLAG_CARRY);
	EMIT(tr, form.code, .size = tr->size, .dst = translation_target(tr, FIRST), .a = value,
	     .b = SCALAR_DISCARD, .flags = FLAG_ALL & ~FLAG_CARRY);
}

static void zero_high_bits(struct translation *tr, struct integer_form form)
{
	uint8_t count = translation_read(tr, LAST), size = tr->size;
	uint8_t kept = EMIT(tr, OP_MOVE, .size = 8, .dst = translation_temp(tr), .imm = -1);

	EMIT(tr, OP_SHIFT_LEFT, .size = size, .dst = kept, .a = kept, .b = count);
	EMIT(tr, OP_XOR, .size = size, .dst = kept, .a = kept, .imm = -1);
	EMIT(tr, OP_ADD, .size = 1, .dst = SCALAR_DISCARD, .a = count, .imm = -size * 8,
	     .flags = FLAG_CARRY);
	EMIT(tr, OP_SELECT, .size = size, .dst = kept, .a = kept, .imm = -1, .aux = IF_CARRY);
	tr->flags = FLAG_ALL & ~FLAG_CARRY;
	compute(tr, form, kept, SECOND);
}

static void nothing(struct translation *tr, struct integer_form form UNUSED)
{
	EMIT(tr, OP_FORGET, .dst = SCALAR_DISCARD);
}

static const struct integer_form forms[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
	[ZYDIS_MNEMONIC_NOP] = { nothing, OP_FORGET, 0 },
	[ZYDIS_MNEMONIC_CLD] = { nothing, OP_FORGET, 0 }, /* no trace runs with that flag set */
	[ZYDIS_MNEMONIC_MOV] = { move, OP_MOVE, 0 },
	[ZYDIS_MNEMONIC_MOVNTI] = { move, OP_MOVE, 0 },
	[ZYDIS_MNEMONIC_MOVZX] = { zero_extend, OP_EXTEND, 0 },
	[ZYDIS_MNEMONIC_MOVSX] = { sign_extend, OP_EXTEND, 0 },
	[ZYDIS_MNEMONIC_MOVSXD] = { sign_extend, OP_EXTEND, 0 },
	[ZYDIS_MNEMONIC_CBW] = { widen_ax, OP_EXTEND, 1 },
	[ZYDIS_MNEMONIC_CWDE] = { widen_ax, OP_EXTEND, 2 },
	[ZYDIS_MNEMONIC_CDQE] = { widen_ax, OP_EXTEND, 4 },
	[ZYDIS_MNEMONIC_CWD] = { sign_to_dx, OP_SHIFT_SIGNED, 2 },
	[ZYDIS_MNEMONIC_CDQ] = { sign_to_dx, OP_SHIFT_SIGNED, 4 },
	[ZYDIS_MNEMONIC_CQO] = { sign_to_dx, OP_SHIFT_SIGNED, 8 },
	[ZYDIS_MNEMONIC_LEA] = { load_address, OP_ADDRESS, 0 },
	[ZYDIS_MNEMONIC_PUSH] = { push, OP_STORE, 0 },
	[ZYDIS_MNEMONIC_POP] = { pop, OP_LOAD, 0 },
	[ZYDIS_MNEMONIC_LEAVE] = { leave, OP_LOAD, 0 },
	[ZYDIS_MNEMONIC_XCHG] = { exchange, OP_MOVE, 0 },
	[ZYDIS_MNEMONIC_XADD] = { exchange, OP_ADD, 0 },
	[ZYDIS_MNEMONIC_CMPXCHG] = { compare_exchange, OP_SUB, 0 },

	[ZYDIS_MNEMONIC_ADD] = { binary, OP_ADD, 0 },
	[ZYDIS_MNEMONIC_ADC] = { binary, OP_ADD, true },
	[ZYDIS_MNEMONIC_SUB] = { cancelling, OP_SUB, 0 },
	[ZYDIS_MNEMONIC_SBB] = { cancelling, OP_SUB, true },
	[ZYDIS_MNEMONIC_CMP] = { compare, OP_SUB, 0 },
	[ZYDIS_MNEMONIC_INC] = { with_constant, OP_ADD, 1 },
	[ZYDIS_MNEMONIC_DEC] = { with_constant, OP_SUB, 1 },
	[ZYDIS_MNEMONIC_NEG] = { unary, OP_SUB, 0 },
	[ZYDIS_MNEMONIC_MUL] = { multiply, OP_MULTIPLY, 0 },
	[ZYDIS_MNEMONIC_IMUL] = { multiply, OP_MULTIPLY, PRODUCT_SIGNED },
	[ZYDIS_MNEMONIC_MULX] = { multiply_dx, OP_MULTIPLY, 0 },
	[ZYDIS_MNEMONIC_DIV] = { divide, OP_DIVIDE, 0 },
	[ZYDIS_MNEMONIC_IDIV] = { divide, OP_DIVIDE, true },

	[ZYDIS_MNEMONIC_AND] = { binary, OP_AND, 0 },
	[ZYDIS_MNEMONIC_ANDN] = { and_not, OP_AND, 0 },
	[ZYDIS_MNEMONIC_OR] = { binary, OP_OR, 0 },
	[ZYDIS_MNEMONIC_XOR] = { cancelling, OP_XOR, 0 },
	[ZYDIS_MNEMONIC_NOT] = { with_constant, OP_XOR, (uint8_t)-1 },
	[ZYDIS_MNEMONIC_TEST] = { compare, OP_AND, 0 },
	[ZYDIS_MNEMONIC_SHL] = { shift, OP_SHIFT_LEFT, 0 },
	[ZYDIS_MNEMONIC_SHLX] = { shift, OP_SHIFT_LEFT, 0 },
	[ZYDIS_MNEMONIC_SHR] = { shift, OP_SHIFT_RIGHT, 0 },
	[ZYDIS_MNEMONIC_SHRX] = { shift, OP_SHIFT_RIGHT, 0 },
	[ZYDIS_MNEMONIC_SAR] = { shift, OP_SHIFT_SIGNED, 0 },
	[ZYDIS_MNEMONIC_SARX] = { shift, OP_SHIFT_SIGNED, 0 },
	[ZYDIS_MNEMONIC_ROL] = { rotate, OP_ROTATE_LEFT, 0 },
	[ZYDIS_MNEMONIC_ROR] = { rotate, OP_ROTATE_LEFT, true },
	[ZYDIS_MNEMONIC_RORX] = { rotate, OP_ROTATE_LEFT, true },

	[ZYDIS_MNEMONIC_BT] = { test_bit, OP_FORGET, 0 },
	[ZYDIS_MNEMONIC_BTS] = { test_bit, OP_OR, 1 },
	[ZYDIS_MNEMONIC_BTR] = { test_bit, OP_AND, (uint8_t)~1 },
	[ZYDIS_MNEMONIC_BTC] = { test_bit, OP_XOR, 1 },
	[ZYDIS_MNEMONIC_BLSR] = { lowest_bit, OP_AND, 0 },
	[ZYDIS_MNEMONIC_BLSMSK] = { lowest_bit, OP_XOR, 0 },
	[ZYDIS_MNEMONIC_BLSI] = { lowest_bit, OP_AND, true },
	[ZYDIS_MNEMONIC_BZHI] = { zero_high_bits, OP_AND, 0 },
	[ZYDIS_MNEMONIC_POPCNT] = { unary, OP_COUNT_ONES, 0 },
	[ZYDIS_MNEMONIC_TZCNT] = { count_zeros, OP_COUNT_ZEROS, 0 },
	[ZYDIS_MNEMONIC_LZCNT] = { count_zeros, OP_COUNT_ZEROS, true },
	[ZYDIS_MNEMONIC_BSF] = { unary, OP_BIT_INDEX, 0 },
	[ZYDIS_MNEMONIC_BSR] = { unary, OP_BIT_INDEX, true },
	[ZYDIS_MNEMONIC_BSWAP] = { swap_bytes, OP_SWAP_BYTES, 0 },
	[ZYDIS_MNEMONIC_MOVBE] = { swap_bytes, OP_SWAP_BYTES, 0 },
};

static void advance(struct translation *tr, uint8_t reg, int32_t amount)
{
	EMIT(tr, OP_ADDRESS, .size = 8, .dst = reg, .a = reg, .imm = amount);
}

static uint8_t load_and_advance(struct translation *tr, uint8_t reg, uint8_t size)
{
	uint8_t value = EMIT(tr, OP_LOAD, .size = size, .dst = translation_temp(tr), .a = reg);

	advance(tr, reg, size);
	return value;
}

/* By opcode, less its lowest bit: the mnemonics differ by size, and share names with SSE's. */
enum string_opcode {
	STRING_MOVE = 0xa4,
	STRING_COMPARE = 0xa6,
	STRING_STORE = 0xaa,
	STRING_LOAD = 0xac,
	STRING_SCAN = 0xae,
};

static void string_element(struct translation *tr, enum string_opcode opcode, uint8_t size)
{
	bool from_ax = opcode == STRING_STORE || opcode == STRING_SCAN;
	uint8_t value = from_ax ? CPU_AX : load_and_advance(tr, CPU_SI, size);

	if (opcode == STRING_LOAD) {
		EMIT(tr, OP_MOVE, .size = size, .dst = CPU_AX, .b = value);
	} else if (opcode == STRING_MOVE || opcode == STRING_STORE) {
		EMIT(tr, OP_STORE, .size = size, .dst = value, .a = CPU_DI);
		advance(tr, CPU_DI, size);
	} else {
		EMIT(tr, OP_SUB, .size = size, .dst = SCALAR_DISCARD, .a = value,
		     .b = load_and_advance(tr, CPU_DI, size), .flags = FLAG_ALL);
	}
}

static void string(struct translation *tr)
{
	const ZydisDecodedInstruction *decoded = &tr->instruction->decoded;
	enum string_opcode opcode = decoded->opcode & ~1;
	uint8_t size = operand_size(&tr->instruction->operands[0]);
	bool until_equal = decoded->attributes & ZYDIS_ATTRIB_HAS_REPNE;
	bool compares = opcode == STRING_COMPARE || opcode == STRING_SCAN;

	tr->failed |=
		decoded->address_width != 64 || decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT;
	if (!until_equal &&
	    !(decoded->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE))) {
		string_element(tr, opcode, size);
	} else if (compares) {
		EMIT(tr, OP_BRANCH_IF_CLEAR, .a = SCALAR_IP, .imm = decoded->length);
		string_element(tr, opcode, size);
		advance(tr, CPU_CX, -1);
		EMIT(tr, OP_BRANCH, .a = SCALAR_IP, .aux = until_equal ? IF_NOT_ZERO : IF_ZERO);
	} else {
		tr->failed |= opcode == STRING_LOAD;
		EMIT(tr, OP_REPEAT, .size = size, .aux = opcode == STRING_MOVE);
	}
}

bool translate_integer(struct translation *tr)
{
	struct integer_form form = forms[translation_mnemonic(tr)];

	switch (tr->instruction->decoded.meta.category) {
	case ZYDIS_CATEGORY_STRINGOP:
		string(tr);
		return true;
	case ZYDIS_CATEGORY_CMOV:
		binary(tr, (struct integer_form){ NULL, OP_SELECT, translation_condition(tr) });
		return true;
	case ZYDIS_CATEGORY_SETCC:
		translation_write(tr, FIRST,
				  EMIT(tr, OP_SELECT, .size = 1,
				       .dst = translation_target(tr, FIRST), .imm = 1,
				       .aux = translation_condition(tr)));
		return true;
	default:
		if (form.translate)
			form.translate(tr, form);
		return form.translate;
	}
}
