/*
 * The emulator against the real CPU, on random encodings and random states, parts of which are
 * hidden from it. Every bit that it then claims to know must be right.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "capture/x86_emulator/translate.h"
#include "tests/support/test_cpu.h"

#ifndef EFFORT
#define EFFORT 1
#endif

enum {
	CANDIDATES = 1500000 * EFFORT,
	TRIES_IF_MODELLED = 200 * EFFORT, /* for each mnemonic */
	TRIES_IF_FORGOTTEN = 6 * EFFORT,
	MEMORY_PROGRAMS = 500,
	ARITHMETIC_FLAGS = 0x8d5,
};

struct fixture {
	struct test_cpu *cpu;
	struct process_tracer *host;
	uint64_t random;
	struct machine_state before, after;
	uint64_t hidden[SCALAR_COUNT + TEST_VECTORS]; /* the bits that the emulator is not told */
	uint32_t hidden_flags;
	char text[128];
	unsigned errors;
};

static uint64_t draw(struct fixture *f)
{
	f->random ^= f->random << 13;
	f->random ^= f->random >> 7;
	f->random ^= f->random << 17;
	return f->random;
}

static bool one_in(struct fixture *f, unsigned odds)
{
	return draw(f) % odds == 0;
}

static uint64_t draw_pointer(struct fixture *f)
{
	return (uintptr_t)f->cpu->data + 1024 + (draw(f) % 1024 & (one_in(f, 2) ? ~0U : ~63U));
}

/* Bytes from a small alphabet, so that comparisons often find them equal. */
static uint64_t draw_text(struct fixture *f)
{
	return draw(f) & 0x8101810181018101;
}

static uint64_t draw_number(struct fixture *f)
{
	switch (draw(f) % 7) {
	case 0:
		return draw(f) % 3 - 1;
	case 1:
		return draw(f) % 70;
	case 2:
		return (1ULL << ((8 << draw(f) % 4) - 1)) + draw(f) % 3 - 1;
	case 3:
		return (int64_t)draw(f) >> draw(f) % 64;
	case 4:
		return draw_text(f);
	case 5:
		return draw_pointer(f);
	default:
		return draw(f);
	}
}

static void draw_state(struct fixture *f, bool hides)
{
	struct machine_state *state = &f->before;
	uint64_t (*draw_word)(struct fixture *) = one_in(f, 2) ? draw_text : draw_number;

	for (size_t reg = 0; reg < CPU_REG_COUNT; reg++)
		state->cpu.regs[reg] = draw_number(f);
	state->cpu.ip = (uintptr_t)f->cpu->code;
	state->cpu.flags = draw(f) & ARITHMETIC_FLAGS;
	state->cpu.thread_pointer = 64;
	for (size_t vector = 0; vector < TEST_VECTORS; vector++)
		for (size_t lane = 0; lane < VECTOR_LANES; lane++)
			state->vectors[vector][lane] = draw_word(f);
	for (size_t mask = 0; mask < TEST_MASKS; mask++)
		state->masks[mask] = draw_number(f);
	for (size_t at = 768; at < 2560; at += 8)
		memcpy(&state->data[at], &(uint64_t){ draw_word(f) }, 8);
	for (size_t i = 0; i < ARRAY_SIZE(f->hidden); i++)
		f->hidden[i] = hides && one_in(f, 3) ? draw_number(f) : 0;
	f->hidden_flags = hides ? draw(f) & FLAG_ALL : 0;
}

/* Makes it likely that the instruction's memory operands lie in the data. */
static void aim_operands(struct fixture *f, const struct x86_instruction *instruction)
{
	for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;

		int base = x86_cpu_reg(operand->mem.base), index = x86_cpu_reg(operand->mem.index);
		uint64_t count = index >= 0 ? draw(f) % 3 * 64 : 0;
		if (index >= 0)
			f->before.cpu.regs[index] = count;
		if (base >= 0)
			f->before.cpu.regs[base] = draw_pointer(f) - operand->mem.disp.value -
						   count * operand->mem.scale;
	}
}

/* What is hidden is also made wrong. */
static struct trace_value hide(uint64_t real, uint64_t hidden)
{
	return (struct trace_value){ real ^ (hidden & 0xb6db6db6db6db6db), hidden };
}

static void prepare(struct tracer *t, const void *context)
{
	const struct fixture *f = context;

	for (size_t reg = 0; reg < CPU_REG_COUNT; reg++)
		t->scalars[reg] = hide(f->before.cpu.regs[reg], f->hidden[reg]);
	for (size_t mask = 0; mask < TEST_MASKS; mask++)
		t->scalars[SCALAR_MASK + mask] =
			hide(f->before.masks[mask], f->hidden[SCALAR_MASK + mask]);
	for (size_t vector = 0; vector < TEST_VECTORS; vector++) {
		uint64_t hidden = f->hidden[SCALAR_COUNT + vector];

		for (size_t lane = 0; lane < VECTOR_LANES; lane++)
			t->vectors[vector][lane] = hide(f->before.vectors[vector][lane], hidden);
		t->live_vectors |= (uint64_t)(hidden != UINT64_MAX) << vector;
	}
	t->flags ^= f->hidden_flags;
	t->unknown_flags |= f->hidden_flags;
}

/* Returns the unknown bits. */
static uint64_t expect(struct fixture *f, const char *what, size_t number, struct trace_value value,
		       uint64_t real)
{
	if (!value_admits(value, real) && f->errors++ < 40)
		print_message("%s: %s %zu is %#lx, not %#llx (unknown %#llx)\n", f->text, what,
			      number, real, value.bits, value.unknown);
	return value.unknown;
}

static uint64_t expect_registers(struct fixture *f, const struct tracer *t)
{
	uint64_t flags = f->after.cpu.flags, unknown = 0;

	expect(f, "flags", 0, (struct trace_value){ t->flags & FLAG_ALL, t->unknown_flags },
	       (flags >> 11 & FLAG_OVERFLOW) | (flags << 1 & FLAG_CARRY) |
		       (flags >> 4 & (FLAG_ZERO | FLAG_SIGN)));
	expect(f, "fs", 0, t->scalars[SCALAR_FS], f->after.cpu.thread_pointer);
	for (size_t reg = 0; reg < CPU_REG_COUNT; reg++)
		unknown |= expect(f, "register", reg, t->scalars[reg], f->after.cpu.regs[reg]);
	for (size_t mask = 0; mask < TEST_MASKS; mask++)
		unknown |= expect(f, "mask", mask, t->scalars[SCALAR_MASK + mask],
				  f->after.masks[mask]);
	for (size_t vector = 0; vector < TEST_VECTORS; vector++)
		for (size_t lane = 0; lane < VECTOR_LANES; lane++)
			if (t->live_vectors >> vector & 1 &&
			    test_cpu_has_lane(f->cpu, vector, lane))
				unknown |= expect(f, "vector", vector, t->vectors[vector][lane],
						  f->after.vectors[vector][lane]);
	return unknown | (uint32_t)~t->live_vectors;
}

static uint64_t expect_data(struct fixture *f, const struct tracer *t)
{
	uint8_t untouched[TEST_DATA_BYTES];
	uint64_t unknown = 0;

	memcpy(untouched, f->after.data, sizeof(untouched));
	for (const struct trace_line *line = t->lines; line < t->lines + t->line_count; line++) {
		size_t offset = line->addr - (uintptr_t)f->cpu->data;

		for (size_t i = 0; offset < TEST_DATA_BYTES && i < TRACE_LINE_BYTES; i++) {
			unknown |= expect(f, "byte", offset + i,
					  (struct trace_value){ line->bits[i], line->unknown[i] },
					  f->after.data[offset + i]);
			untouched[offset + i] = f->before.data[offset + i];
		}
	}
	expect(f, "unseen store", 0, (struct trace_value){ 0, 0 },
	       memcmp(untouched, f->before.data, sizeof(untouched)) != 0);
	return unknown;
}

enum outcome {
	NOT_COMPARED, /* the code faulted, or the emulator gave up */
	PARTLY_KNOWN,
	WHOLLY_KNOWN,
};

static enum outcome compare_runs(struct fixture *f, const uint8_t *code, size_t size,
				 bool is_branch)
{
	test_cpu_load(f->cpu, code, size, &f->before);
	process_tracer_forget_code(f->host);

	const struct tracer *t = process_tracer_run(f->host, &f->before.cpu, prepare, f);
	struct trace_value ip = t->scalars[SCALAR_IP];
	f->after = f->before;
	if (ip.bits - f->before.cpu.ip < size || !test_cpu_run(f->cpu, &f->after, is_branch) ||
	    f->after.cpu.ip - f->before.cpu.ip < size)
		return NOT_COMPARED;
	expect(f, "ip", 0, ip, f->after.cpu.ip);
	uint64_t unknown = expect_registers(f, t);
	return unknown | expect_data(f, t) ? PARTLY_KNOWN : WHOLLY_KNOWN;
}

static uint8_t *draw_legacy_prefixes(struct fixture *f, uint8_t *at)
{
	static const uint8_t prefixes[] = { 0x66, 0x66, 0x66, 0xf3, 0xf3, 0xf2, 0x67, 0x64, 0xf0 };

	for (int i = 0; i < 3 && one_in(f, 2); i++)
		*at++ = prefixes[draw(f) % ARRAY_SIZE(prefixes)];
	if (one_in(f, 2))
		*at++ = 0x40 | draw(f) % 16;
	if (one_in(f, 2)) {
		*at++ = 0x0f;
		if (one_in(f, 4))
			*at++ = one_in(f, 2) ? 0x38 : 0x3a;
	}
	return at;
}

/* Many VEX and EVEX instructions are valid only with their spare register field all ones. */
static void draw_encoding(struct fixture *f, uint8_t bytes[TEST_CODE_BYTES])
{
	uint8_t spare = one_in(f, 2) ? 0x78 : 0, map = 1 + draw(f) % 3, *at = bytes;

	if (one_in(f, 3)) {
		at = draw_legacy_prefixes(f, at);
	} else if (one_in(f, 2)) {
		*at++ = 0xc4;
		*at++ = (draw(f) & 0xe0) | map | (one_in(f, 2) ? 0xe0 : 0);
		*at++ = draw(f) | spare | (one_in(f, 2) ? 0x40 : 0);
	} else {
		*at++ = 0x62;
		*at++ = (draw(f) & 0xf0) | map | (one_in(f, 2) ? 0x90 : 0);
		*at++ = draw(f) | spare | 4;
		*at++ = (draw(f) & (one_in(f, 2)   ? 0x68
				    : one_in(f, 8) ? 0xff
						   : 0xef)) |
			(spare & 8);
	}
	for (int i = 0; i < 12; i++)
		*at++ = draw(f);
	if (one_in(f, 6))
		at[-11] = 0xc0 | draw(f) % 8 * 9; /* one register twice */
}

static unsigned tries_for(const struct x86_instruction *instruction)
{
	struct trace_op ops[MAX_OPS_PER_INSTRUCTION];
	uint16_t displaced_ops;
	size_t count = translate_instruction(instruction, ops, &displaced_ops);
	ZydisInstructionCategory category = instruction->decoded.meta.category;

	/* One that ends the trace claims nothing. None is run that calls a kernel or hypervisor. */
	if (ops[0].code == OP_STOP || instruction->flow == FLOW_SYSTEM ||
	    category == ZYDIS_CATEGORY_SYSTEM || category == ZYDIS_CATEGORY_VTX)
		return 0;
	return ops[count - 1].code == OP_FORGET ? TRIES_IF_FORGOTTEN : TRIES_IF_MODELLED;
}

/* So that the test cannot pass by everything being unknown. */
static void expect_modelled(const unsigned *wholly_known)
{
	static const ZydisMnemonic needed[] = {
		ZYDIS_MNEMONIC_MOV,    ZYDIS_MNEMONIC_MOVZX,	ZYDIS_MNEMONIC_MOVSXD,
		ZYDIS_MNEMONIC_LEA,    ZYDIS_MNEMONIC_PUSH,	ZYDIS_MNEMONIC_POP,
		ZYDIS_MNEMONIC_ADD,    ZYDIS_MNEMONIC_SBB,	ZYDIS_MNEMONIC_IMUL,
		ZYDIS_MNEMONIC_DIV,    ZYDIS_MNEMONIC_IDIV,	ZYDIS_MNEMONIC_SAR,
		ZYDIS_MNEMONIC_ROR,    ZYDIS_MNEMONIC_BTS,	ZYDIS_MNEMONIC_BSR,
		ZYDIS_MNEMONIC_CMOVLE, ZYDIS_MNEMONIC_SETB,	ZYDIS_MNEMONIC_CMPXCHG,
		ZYDIS_MNEMONIC_JNBE,   ZYDIS_MNEMONIC_CALL,	ZYDIS_MNEMONIC_RET,
		ZYDIS_MNEMONIC_MOVSB,  ZYDIS_MNEMONIC_STOSQ,	ZYDIS_MNEMONIC_CMPSB,
		ZYDIS_MNEMONIC_MOVUPS, ZYDIS_MNEMONIC_MOVQ,	ZYDIS_MNEMONIC_PUNPCKLQDQ,
		ZYDIS_MNEMONIC_PXOR,   ZYDIS_MNEMONIC_PMOVMSKB, ZYDIS_MNEMONIC_PCMPEQB,
	};

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!wholly_known[needed[i]])
			fail_msg("%s never gave a known result", ZydisMnemonicGetString(needed[i]));
}

static void random_instructions_match_the_cpu(void **state)
{
	struct fixture *f = *state;
	unsigned tries[ZYDIS_MNEMONIC_MAX_VALUE + 1] = { 0 };
	unsigned wholly_known[ZYDIS_MNEMONIC_MAX_VALUE + 1] = { 0 }, compared = 0;
	uint8_t bytes[TEST_CODE_BYTES];
	struct x86_code code = { bytes, ZYDIS_MAX_INSTRUCTION_LENGTH, 0, false };
	struct x86_instruction instruction;

	for (unsigned i = 0; i < CANDIDATES; i++) {
		draw_encoding(f, bytes);
		if (!x86_decode_flow(&code, 0, &instruction) ||
		    tries[instruction.decoded.mnemonic] >= TRIES_IF_MODELLED)
			continue;

		ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
		if (!x86_decode(&code, 0, &instruction) ||
		    tries[mnemonic] >= tries_for(&instruction))
			continue;
		draw_state(f, tries[mnemonic]++ % 2);
		aim_operands(f, &instruction);
		x86_format(&instruction, f->text, sizeof(f->text));

		enum outcome outcome =
			compare_runs(f, bytes, instruction.length, instruction.flow != FLOW_NEXT);
		compared += outcome != NOT_COMPARED;
		wholly_known[mnemonic] += outcome == WHOLLY_KNOWN;
	}
	print_message("compared %u instructions\n", compared);
	assert_int_equal(f->errors, 0);
	expect_modelled(wholly_known);
}

/* Loads and stores of 1 to 16 bytes near RDI, across the edge of a line, of partly unknown values.
 */
static void overlapping_stores_match_the_cpu(void **state)
{
	static const char *const opcodes[] = { "\x88", "\x66\x89", "\x89", "\x48\x89", "\x0f\x11",
					       "\x8a", "\x66\x8b", "\x8b", "\x48\x8b", "\x0f\x10" };
	struct fixture *f = *state;

	strcpy(f->text, "overlapping stores");
	for (int i = 0; i < MEMORY_PROGRAMS; i++) {
		uint8_t bytes[TEST_CODE_BYTES], *at = bytes;

		while (at < bytes + 128) {
			at = (uint8_t *)stpcpy((char *)at, opcodes[draw(f) % ARRAY_SIZE(opcodes)]);
			*at++ = 0x47 | draw(f) % 4 << 3;
			*at++ = draw(f) % 32 - 20;
		}
		draw_state(f, i % 2);
		f->before.cpu.regs[CPU_DI] = (uintptr_t)f->cpu->data + 1024;
		f->hidden[CPU_DI] = 0;
		assert_in_range(compare_runs(f, bytes, at - bytes, false),
				i % 2 ? PARTLY_KNOWN : WHOLLY_KNOWN, WHOLLY_KNOWN);
	}
	assert_int_equal(f->errors, 0);
}

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);

	f->random = 0x2545f4914f6cdd1d;
	f->cpu = test_cpu_new();
	f->host = process_tracer_new(f->cpu->pid);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	process_tracer_free(f->host);
	test_cpu_free(f->cpu);
	free(f);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(random_instructions_match_the_cpu, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(overlapping_stores_match_the_cpu, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
