/* The step that BPF and the walker share, on stacks laid out by hand and at random. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "bpf/x86/registers.h"

enum {
	BASE = 0x70000000,
	CODE = 0x400000,
};

typedef struct {
	uint8_t bytes[1 << 16];
} stack_memory;
#include "bpf/unwind_step.h"

static bool stack_read(stack_memory *memory, __u64 addr, __u32 size, __u64 *word)
{
	if (addr - BASE > sizeof(memory->bytes) - size)
		return false;
	*word = 0;
	memcpy(word, memory->bytes + (addr - BASE), size);
	return true;
}

static void put(stack_memory *memory, uint64_t addr, uint64_t word, size_t size)
{
	memcpy(memory->bytes + (addr - BASE), &word, size);
}

static struct unwind_cursor leaf_cursor(unsigned word_size)
{
	return (struct unwind_cursor){ .state = { .regs[CPU_SP] = BASE, .ip = CODE },
				       .known_regs = (1U << CPU_REG_COUNT) - 1,
				       .word_size = word_size };
}

static struct unwind_rule rule_of(enum cpu_reg reg, int32_t cfa_offset, int word_size)
{
	return (struct unwind_rule){ .kind = UNWIND_CFA,
				     .cfa_reg = reg,
				     .cfa_offset = cfa_offset,
				     .ra_place = PLACE_AT_CFA,
				     .ra_offset = (int16_t)-word_size };
}

struct expected_frame {
	struct unwind_rule rule;
	uint64_t sp, bp, ip; /* of its caller */
};

/* Does what a call and a prologue do, in one of the three ways that compilers have. */
static struct expected_frame push_frame(stack_memory *memory, struct cpu_state *cpu, int size,
					unsigned *seed)
{
	uint64_t cfa = cpu->regs[CPU_SP], frame_size = size * (2 + rand_r(seed) % 20);
	struct expected_frame frame = { rule_of(CPU_SP, (int32_t)frame_size, size), cfa,
					cpu->regs[CPU_BP], CODE + rand_r(seed) % 4096 };
	int style = rand_r(seed) % 3;

	put(memory, cfa - size, frame.ip, size);
	cpu->regs[CPU_SP] = cfa - frame_size;
	if (style == 0)
		return frame;
	put(memory, cfa - 2 * size, frame.bp, size);
	cpu->regs[CPU_BP] = style == 1 ? (uint64_t)rand_r(seed) : cfa - 2 * size;
	if (style == 2)
		frame.rule = rule_of(CPU_BP, 2 * size, size);
	frame.rule.fp_place = PLACE_AT_CFA;
	frame.rule.fp_offset = (int16_t)(-2 * size);
	return frame;
}

static void random_call_chains_are_retraced(void **state UNUSED)
{
	AUTO_FREE stack_memory *memory = NEW(stack_memory);

	for (unsigned round = 0, seed = 1; round < 200; round++) {
		int word_size = round % 2 ? 4 : 8;
		struct unwind_cursor cursor = leaf_cursor(word_size);
		struct expected_frame frames[100];

		cursor.state.regs[CPU_SP] = BASE + sizeof(memory->bytes);
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
			frames[i] = push_frame(memory, &cursor.state, word_size, &seed);
		for (size_t i = ARRAY_SIZE(frames); i-- > 0;) {
			assert_int_equal(unwind_step(&cursor, &frames[i].rule, memory), STEP_DONE);
			assert_int_equal(cursor.state.ip, frames[i].ip);
			assert_int_equal(cursor.state.regs[CPU_SP], frames[i].sp);
			assert_int_equal(cursor.state.regs[CPU_BP], frames[i].bp);
			assert_int_equal(cursor_lookup_addr(&cursor), frames[i].ip - 1);
		}
	}
}

static void a_signal_frame_resumes_at_the_interrupted_instruction(void **state UNUSED)
{
	AUTO_FREE stack_memory *memory = NEW(stack_memory);
	struct unwind_cursor cursor = leaf_cursor(8);
	struct unwind_rule rule = { .kind = UNWIND_CFA,
				    .flags = UNWIND_DEREF | UNWIND_SIGNAL,
				    .cfa_reg = CPU_SP,
				    .cfa_offset = 160,
				    .ra_place = PLACE_AT_SP,
				    .ra_offset = 168 };

	put(memory, BASE + 160, 0x10000000, 8);
	put(memory, BASE + 168, CODE + 5, 8);
	assert_int_equal(unwind_step(&cursor, &rule, memory), STEP_DONE);
	assert_int_equal(cursor.state.regs[CPU_SP], 0x10000000);
	assert_int_equal(cursor_lookup_addr(&cursor), CODE + 5);
}

static void each_end_has_its_reason(void **state UNUSED)
{
	AUTO_FREE stack_memory *memory = NEW(stack_memory);
	struct unwind_rule after_clone = rule_of(CPU_SP, 8, 8);

	after_clone.flags = UNWIND_CLONE;
	const struct {
		struct unwind_rule rule;
		enum stack_end end;
	} cases[] = {
		{ { .kind = UNWIND_ROOT }, STACK_ROOT },
		{ after_clone, STACK_ROOT },
		{ { .kind = UNWIND_UNSUPPORTED }, STACK_UNSUPPORTED },
		{ { .kind = UNWIND_NO_RULE }, STACK_NO_RULE },
		{ rule_of(CPU_SP, 8, 8), STACK_BAD_FRAME },
		{ rule_of(CPU_SP, 1 << 20, 8), STACK_UNREADABLE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct unwind_cursor cursor = leaf_cursor(8);

		assert_int_equal(unwind_step(&cursor, &cases[i].rule, memory), cases[i].end);
	}
}

static void a_scratch_register_is_known_only_in_the_leaf(void **state UNUSED)
{
	AUTO_FREE stack_memory *memory = NEW(stack_memory);
	struct unwind_cursor cursor = leaf_cursor(8);
	struct unwind_rule rule = rule_of(CPU_R10, 0, 8);

	cursor.state.regs[CPU_R10] = BASE + 64;
	put(memory, BASE + 56, CODE, 8);
	assert_int_equal(unwind_step(&cursor, &rule, memory), STEP_DONE);
	assert_int_equal(unwind_step(&cursor, &rule, memory), STACK_UNSUPPORTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_call_chains_are_retraced),
		cmocka_unit_test(a_signal_frame_resumes_at_the_interrupted_instruction),
		cmocka_unit_test(each_end_has_its_reason),
		cmocka_unit_test(a_scratch_register_is_known_only_in_the_leaf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
