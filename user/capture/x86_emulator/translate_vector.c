/*
 * The vector and mask instructions that move integers about, and those with which C libraries
 * search strings. Floating-point arithmetic is left to become unknown.
 */
#include "capture/x86_emulator/translation.h"

/* Truth tables for OP_VECTOR_LOGIC are expressions in these. */
enum {
	TABLE_A = 0xcc,
	TABLE_B = 0xaa,
};

struct vector_form {
	void (*translate)(struct translation *tr, struct vector_form form);
	uint8_t code;
	uint8_t element; /* in bytes */
	uint8_t table;
};

static uint8_t vector_temp(struct translation *tr)
{
	return VECTOR_TEMP + tr->vector_temp_count++;
}

static bool is_vector(operand_ref operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       vector_number(operand->reg.value) >= 0;
}

static uint8_t vector_of(struct translation *tr, operand_ref operand)
{
	tr->failed |= !is_vector(operand);
	return vector_number(operand->reg.value);
}

static bool clears_upper(const struct translation *tr)
{
	return tr->instruction->decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

/* Zydis gives each operand the size that is used of it, which may be a part. */
static uint8_t vector_size(const struct translation *tr)
{
	return clears_upper(tr) ? tr->instruction->decoded.avx.vector_length / 8 : 16;
}

static bool is_masked(const struct translation *tr)
{
	return tr->instruction->decoded.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED;
}

static uint8_t write_mask(const struct translation *tr)
{
	return scalar_number(tr->instruction->decoded.avx.mask.reg);
}

static uint8_t access_vector(struct translation *tr, operand_ref operand, uint8_t code,
			     uint8_t vector)
{
	struct trace_op op = {
		.code = code, .size = vector_size(tr), .dst = vector, .aux = clears_upper(tr)
	};

	tr->failed |= operand_size(operand) != op.size;
	return translation_access(tr, operand, op);
}

static uint8_t read_vector(struct translation *tr, operand_ref operand)
{
	if (operand_is_memory(operand))
		return access_vector(tr, operand, OP_VECTOR_LOAD, vector_temp(tr));
	return vector_of(tr, operand);
}

static uint8_t combine(struct translation *tr, struct vector_form form, uint8_t dst, uint8_t a,
		       uint8_t b)
{
	return EMIT(tr, form.code, .size = vector_size(tr), .dst = dst, .a = a, .b = b,
		    .scale = __builtin_ctz(form.element), .imm = form.table,
		    .aux = clears_upper(tr));
}

static uint8_t combine_bytes(struct translation *tr, uint8_t code, uint8_t dst, uint8_t a,
			     uint8_t b)
{
	return combine(tr, (struct vector_form){ .code = code, .element = 1 }, dst, a, b);
}

static void move_masked_bytes(struct translation *tr)
{
	uint8_t source = read_vector(tr, SECOND), dst = read_vector(tr, FIRST);

	if (tr->instruction->decoded.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING) {
		source = combine_bytes(tr, OP_VECTOR_MOVE, vector_temp(tr), source, source);
		combine_bytes(tr, OP_VECTOR_MOVE, dst, VECTOR_ZERO, VECTOR_ZERO);
	}
	combine_bytes(tr, OP_VECTOR_BLEND, dst, source, write_mask(tr));
	if (operand_is_memory(FIRST))
		access_vector(tr, FIRST, OP_VECTOR_STORE, dst);
}

static void move(struct translation *tr, struct vector_form form)
{
	if (is_masked(tr))
		move_masked_bytes(tr);
	else if (operand_is_memory(FIRST))
		access_vector(tr, FIRST, OP_VECTOR_STORE, vector_of(tr, SECOND));
	else if (operand_is_memory(SECOND))
		access_vector(tr, SECOND, OP_VECTOR_LOAD, vector_of(tr, FIRST));
	else
		combine(tr, form, vector_of(tr, FIRST), vector_of(tr, SECOND), VECTOR_ZERO);
}

static void binary(struct translation *tr, struct vector_form form)
{
	uint8_t a = read_vector(tr, LAST_BUT_ONE), b = read_vector(tr, LAST);
	bool cancels = form.code == OP_VECTOR_EQUAL || form.code == OP_VECTOR_SUB ||
		       form.table == (TABLE_A ^ TABLE_B);

	if (a == b && cancels)
		a = b = VECTOR_ZERO;
	combine(tr, form, vector_of(tr, FIRST), a, b);
}

static void ternary_logic(struct translation *tr, struct vector_form form)
{
	form.table = LAST->imm.value.u;
	combine(tr, form, vector_of(tr, FIRST), vector_of(tr, SECOND),
		read_vector(tr, LAST_BUT_ONE));
}

static uint8_t signs_of(struct translation *tr, uint8_t dst, uint8_t vector)
{
	return EMIT(tr, OP_VECTOR_SIGNS, .size = vector_size(tr), .dst = dst, .a = vector);
}

static void move_signs(struct translation *tr, struct vector_form form UNUSED)
{
	signs_of(tr, translation_target(tr, FIRST), vector_of(tr, SECOND));
}

/* Sets a mask register to where the bytes of two vectors are equal, or differ. */
static void equality_to_mask(struct translation *tr, uint8_t a, uint8_t b, bool differ)
{
	uint8_t equal = combine_bytes(tr, OP_VECTOR_EQUAL, vector_temp(tr), a, b);
	uint8_t dst = translation_target(tr, FIRST);
	uint8_t bits = is_masked(tr) ? translation_temp(tr) : dst;

	signs_of(tr, bits, equal);
	if (differ)
		EMIT(tr, OP_XOR, .size = vector_size(tr) / 8, .dst = bits, .a = bits, .imm = -1);
	if (is_masked(tr))
		EMIT(tr, OP_AND, .size = 8, .dst = dst, .a = bits, .b = write_mask(tr));
}

static void equal_bytes(struct translation *tr, struct vector_form form)
{
	if (is_vector(FIRST))
		binary(tr, form);
	else
		equality_to_mask(tr, vector_of(tr, SECOND), read_vector(tr, LAST), false);
}

/* The predicates are =, <, <= and false, then their opposites. Only unsigned order is modelled. */
static void compare_bytes(struct translation *tr, struct vector_form form)
{
	uint8_t a = vector_of(tr, SECOND), b = read_vector(tr, LAST_BUT_ONE);
	unsigned relation = LAST->imm.value.u % 4;
	bool opposite = LAST->imm.value.u & 4;

	if (relation == 0) {
		equality_to_mask(tr, a, b, opposite);
		return;
	}
	tr->failed |= relation == 3 || form.code != OP_VECTOR_MIN;
	equality_to_mask(tr, combine(tr, form, vector_temp(tr), a, b), relation == 1 ? b : a,
			 opposite != (relation == 1));
}

static void test_bytes(struct translation *tr, struct vector_form form)
{
	uint8_t a = vector_of(tr, SECOND), b = read_vector(tr, LAST);

	equality_to_mask(tr, a == b ? a : combine(tr, form, vector_temp(tr), a, b), VECTOR_ZERO,
			 translation_mnemonic(tr) == ZYDIS_MNEMONIC_VPTESTMB);
}

static uint8_t extract(struct translation *tr, uint8_t vector, uint8_t size, unsigned index)
{
	return EMIT(tr, OP_VECTOR_EXTRACT, .size = size, .dst = translation_temp(tr), .a = vector,
		    .imm = (int32_t)(index * size % 16));
}

/* Element `index` of a vector register; of any other operand, its value. */
static uint8_t read_element(struct translation *tr, operand_ref operand, uint8_t size,
			    unsigned index)
{
	if (is_vector(operand))
		return extract(tr, vector_of(tr, operand), size, index);
	return translation_read(tr, operand);
}

static void pack(struct translation *tr, uint8_t low, uint8_t high)
{
	tr->failed |= vector_size(tr) != 16;
	EMIT(tr, OP_VECTOR_PACK, .size = 16, .dst = vector_of(tr, FIRST), .a = low, .b = high,
	     .aux = clears_upper(tr));
}

static void broadcast(struct translation *tr, struct vector_form form)
{
	combine(tr, form, vector_of(tr, FIRST), read_element(tr, SECOND, form.element, 0), 0);
}

/* movd and movq. */
static void move_low(struct translation *tr, struct vector_form form UNUSED)
{
	uint8_t size = MIN(operand_size(FIRST), operand_size(SECOND));
	uint8_t value = read_element(tr, SECOND, size, 0);

	if (!is_vector(FIRST)) {
		translation_write(tr, FIRST, value);
		return;
	}
	if (size == 4 && value < CPU_REG_COUNT)
		value = EMIT(tr, OP_MOVE, .size = 4, .dst = translation_temp(tr), .b = value);
	pack(tr, value, SCALAR_ZERO);
}

/* The low half comes from the half of one source that bit 0 of `table` picks, the high by bit 1. */
static void join_halves(struct translation *tr, struct vector_form form)
{
	uint8_t high = extract(tr, read_vector(tr, LAST), 8, form.table >> 1);

	pack(tr, extract(tr, vector_of(tr, LAST_BUT_ONE), 8, form.table & 1), high);
}

static void shuffle_halves(struct translation *tr, struct vector_form form)
{
	form.table = LAST->imm.value.u;
	tr->operand_count--;
	join_halves(tr, form);
}

static void move_high(struct translation *tr, struct vector_form form UNUSED)
{
	if (operand_is_memory(FIRST))
		translation_write(tr, FIRST, extract(tr, vector_of(tr, SECOND), 8, 1));
	else
		pack(tr, extract(tr, vector_of(tr, LAST_BUT_ONE), 8, 0),
		     translation_read(tr, LAST));
}

static void move_high_to_low(struct translation *tr, struct vector_form form UNUSED)
{
	uint8_t low = extract(tr, vector_of(tr, LAST), 8, 1);

	pack(tr, low, extract(tr, vector_of(tr, LAST_BUT_ONE), 8, 1));
}

static void insert_half(struct translation *tr, struct vector_form form UNUSED)
{
	bool is_high = LAST->imm.value.u % 2;
	uint8_t new = translation_read(tr, LAST_BUT_ONE);
	uint8_t kept = extract(tr, vector_of(tr, tr->operands[tr->operand_count - 3]), 8, !is_high);

	pack(tr, is_high ? kept : new, is_high ? new : kept);
}

static void extract_element(struct translation *tr, struct vector_form form)
{
	translation_write(tr, FIRST,
			  extract(tr, vector_of(tr, SECOND), form.element, LAST->imm.value.u));
}

static uint8_t join_words(struct translation *tr, const uint8_t vectors[2], unsigned low_index,
			  unsigned high_index)
{
	uint8_t low = extract(tr, vectors[0], 4, low_index);
	uint8_t high = extract(tr, vectors[1], 4, high_index);

	return EMIT(tr, OP_OR, .size = 8, .dst = low, .a = low, .b = high, .scale = 32);
}

static void shuffle_words(struct translation *tr, struct vector_form form UNUSED)
{
	uint8_t source = read_vector(tr, SECOND), order = LAST->imm.value.u;
	const uint8_t sources[] = { source, source };
	uint8_t low = join_words(tr, sources, order, order >> 2);

	pack(tr, low, join_words(tr, sources, order >> 4, order >> 6));
}

static void interleave_words(struct translation *tr, struct vector_form form UNUSED)
{
	const uint8_t sources[] = { vector_of(tr, LAST_BUT_ONE), read_vector(tr, LAST) };
	uint8_t low = join_words(tr, sources, 0, 0);

	pack(tr, low, join_words(tr, sources, 1, 1));
}

static void move_mask(struct translation *tr, struct vector_form form)
{
	uint8_t value = translation_read(tr, SECOND);

	if (operand_is_memory(FIRST))
		translation_write(tr, FIRST, value);
	else
		EMIT(tr, OP_MOVE, .size = form.element, .dst = translation_target(tr, FIRST),
		     .b = value);
}

static void combine_masks(struct translation *tr, struct vector_form form)
{
	EMIT(tr, form.code, .size = form.element, .dst = translation_target(tr, FIRST),
	     .a = translation_read(tr, SECOND), .b = translation_read(tr, LAST));
}

static void join_masks(struct translation *tr, struct vector_form form UNUSED)
{
	uint8_t low = EMIT(tr, OP_MOVE, .size = 4, .dst = translation_temp(tr),
			   .b = translation_read(tr, LAST));

	EMIT(tr, OP_OR, .size = 8, .dst = translation_target(tr, FIRST), .a = low,
	     .b = translation_read(tr, SECOND), .scale = 32);
}

/* For kortest, the carry says whether the union is all ones. */
static void test_masks(struct translation *tr, struct vector_form form)
{
	EMIT(tr, form.code, .size = form.element, .dst = SCALAR_DISCARD,
	     .a = translation_read(tr, FIRST), .b = translation_read(tr, SECOND),
	     .flags = FLAG_ALL | SPOILED(FLAG_CARRY | FLAG_SIGN));
	if (form.code == OP_OR)
		EMIT(tr, OP_ADD, .size = form.element, .dst = SCALAR_DISCARD, .a = SCALAR_DISCARD,
		     .imm = 1, .flags = FLAG_CARRY);
}

#define ONE(name, ...) [ZYDIS_MNEMONIC_##name] = { __VA_ARGS__ }
#define SSE_AVX(name, ...) ONE(name, __VA_ARGS__), ONE(V##name, __VA_ARGS__)
#define DWORD_QWORD(name, translate, code)                                                         \
	ONE(name##D, translate, code, 4, 0), ONE(name##Q, translate, code, 8, 0)
#define MOVE move, OP_VECTOR_MOVE, 1, 0
#define LOGIC(name, expression)                                                                    \
	SSE_AVX(P##name, binary, OP_VECTOR_LOGIC, 1, expression),                                  \
		SSE_AVX(name##PS, binary, OP_VECTOR_LOGIC, 1, expression),                         \
		ONE(VP##name##D, binary, OP_VECTOR_LOGIC, 1, expression),                          \
		ONE(VP##name##Q, binary, OP_VECTOR_LOGIC, 1, expression)

static const struct vector_form forms[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
	SSE_AVX(MOVAPS, MOVE),
	SSE_AVX(MOVUPS, MOVE),
	SSE_AVX(MOVUPD, MOVE),
	SSE_AVX(MOVDQA, MOVE),
	SSE_AVX(MOVDQU, MOVE),
	SSE_AVX(MOVNTDQ, MOVE),
	SSE_AVX(LDDQU, MOVE),
	ONE(VMOVDQA32, MOVE),
	ONE(VMOVDQA64, MOVE),
	ONE(VMOVDQU8, MOVE),
	ONE(VMOVDQU16, MOVE),
	ONE(VMOVDQU32, MOVE),
	ONE(VMOVDQU64, MOVE),
	SSE_AVX(MOVD, move_low, OP_VECTOR_PACK, 4, 0),
	SSE_AVX(MOVQ, move_low, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(MOVHPS, move_high, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(MOVHLPS, move_high_to_low, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(MOVLHPS, join_halves, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(PUNPCKLQDQ, join_halves, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(PUNPCKHQDQ, join_halves, OP_VECTOR_PACK, 8, 3),
	SSE_AVX(SHUFPD, shuffle_halves, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(PINSRQ, insert_half, OP_VECTOR_PACK, 8, 0),
	SSE_AVX(PUNPCKLDQ, interleave_words, OP_VECTOR_PACK, 4, 0),
	SSE_AVX(PSHUFD, shuffle_words, OP_VECTOR_PACK, 4, 0),
	SSE_AVX(PEXTRD, extract_element, OP_VECTOR_EXTRACT, 4, 0),
	SSE_AVX(PEXTRQ, extract_element, OP_VECTOR_EXTRACT, 8, 0),
	ONE(VPBROADCASTB, broadcast, OP_VECTOR_BROADCAST, 1, 0),
	DWORD_QWORD(VPBROADCAST, broadcast, OP_VECTOR_BROADCAST),

	LOGIC(AND, (TABLE_A & TABLE_B)),
	LOGIC(ANDN, (~TABLE_A & TABLE_B)),
	LOGIC(OR, (TABLE_A | TABLE_B)),
	LOGIC(XOR, (TABLE_A ^ TABLE_B)),
	DWORD_QWORD(VPTERNLOG, ternary_logic, OP_VECTOR_LOGIC),
	SSE_AVX(PADDB, binary, OP_VECTOR_ADD, 1, 0),
	SSE_AVX(PADDD, binary, OP_VECTOR_ADD, 4, 0),
	SSE_AVX(PADDQ, binary, OP_VECTOR_ADD, 8, 0),
	SSE_AVX(PSUBB, binary, OP_VECTOR_SUB, 1, 0),
	SSE_AVX(PSUBD, binary, OP_VECTOR_SUB, 4, 0),
	SSE_AVX(PSUBQ, binary, OP_VECTOR_SUB, 8, 0),
	SSE_AVX(PMINUB, binary, OP_VECTOR_MIN, 1, 0),
	SSE_AVX(PCMPEQB, equal_bytes, OP_VECTOR_EQUAL, 1, 0),
	SSE_AVX(PCMPEQD, binary, OP_VECTOR_EQUAL, 4, 0),
	SSE_AVX(PMOVMSKB, move_signs, OP_VECTOR_SIGNS, 1, 0),

	ONE(VPCMPB, compare_bytes, OP_VECTOR_EQUAL, 1, 0),
	ONE(VPCMPUB, compare_bytes, OP_VECTOR_MIN, 1, 0),
	ONE(VPTESTMB, test_bytes, OP_VECTOR_LOGIC, 1, (TABLE_A & TABLE_B)),
	ONE(VPTESTNMB, test_bytes, OP_VECTOR_LOGIC, 1, (TABLE_A & TABLE_B)),
	ONE(KUNPCKDQ, join_masks, OP_OR, 8, 0),
	DWORD_QWORD(KMOV, move_mask, OP_MOVE),
	DWORD_QWORD(KAND, combine_masks, OP_AND),
	DWORD_QWORD(KOR, combine_masks, OP_OR),
	DWORD_QWORD(KXOR, combine_masks, OP_XOR),
	DWORD_QWORD(KTEST, test_masks, OP_AND),
	DWORD_QWORD(KORTEST, test_masks, OP_OR),
};

bool translate_vector(struct translation *tr)
{
	struct vector_form form = forms[translation_mnemonic(tr)];
	bool takes_mask = translation_mnemonic(tr) == ZYDIS_MNEMONIC_VMOVDQU8 ||
			  form.translate == equal_bytes || form.translate == compare_bytes ||
			  form.translate == test_bytes;

	if (!form.translate || (is_masked(tr) && !takes_mask))
		return false;
	form.translate(tr, form);
	return true;
}
