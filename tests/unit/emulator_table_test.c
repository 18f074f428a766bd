/* What goes into the emulator's table of operations, and what happens when it fills. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "bpf/abi.h"
#include "capture/x86_emulator/op_table.h"

enum {
	CAPACITY = 1 << 10,
	NOP = 0x90,
	RET = 0xc3,
};

struct fixture {
	struct op_table table;
	uint8_t bytes[2 * PAGE_BYTES];
	struct x86_code code;
};

static struct op_memory memory_of(uint32_t capacity)
{
	return (struct op_memory){ xcalloc(capacity, sizeof(struct trace_op)),
				   xcalloc(capacity, TRACE_SLOTS_PER_OP * sizeof(uint32_t)),
				   capacity };
}

static void free_memory(struct op_memory memory)
{
	free(memory.ops);
	free(memory.slots);
}

static bool is_indexed(const struct op_table *table, uint32_t place)
{
	uint32_t position = op_table_find(table, place);

	return position && table->memory.ops[position].place == place;
}

static void a_function_is_finished_but_its_callees_wait_for_budget(void **state)
{
	struct fixture *f = *state;
	/* 0: je 0x10; call 0x20; ret.  0x10: call 0x30; ret. */
	static const uint8_t entry[] = { 0x74, 0x0e, 0xe8, 0x19, 0, 0, 0 };
	static const uint8_t other_arm[] = { 0xe8, 0x1b, 0, 0, 0 };

	memcpy(f->bytes, entry, sizeof(entry));
	memcpy(f->bytes + 0x10, other_arm, sizeof(other_arm));
	assert_int_equal(op_table_explore(&f->table, &f->code, 0, 6), 6);
	assert_true(is_indexed(&f->table, 0x15) && is_indexed(&f->table, 0x20));
	assert_false(is_indexed(&f->table, 0x30) || is_indexed(&f->table, 1));
	assert_int_equal(f->table.memory.ops[TRACE_FIRST_POSITION].hint,
			 op_table_find(&f->table, 0x10));
	assert_int_equal(op_table_explore(&f->table, &f->code, 2, 100), 0);
}

static void a_sweep_finds_jump_table_cases_and_pointers(void **state)
{
	struct fixture *f = *state;
	/* 0: jmp *%rax; ret; ret; call 0x20; ret.  0x20: jmp *0x100(%rip). */
	static const uint8_t function[] = { 0xff, 0xe0, RET, RET, 0xe8, 0x17, 0, 0, 0, RET };
	static const uint8_t stub[] = { 0xff, 0x25, 0, 1, 0, 0 };

	memcpy(f->bytes, function, sizeof(function));
	memcpy(f->bytes + 0x20, stub, sizeof(stub));
	op_table_explore(&f->table, &f->code, 0, 100);
	assert_false(op_table_has(&f->table, 4));

	op_table_sweep(&f->table, &f->code, 0, sizeof(function));
	assert_true(is_indexed(&f->table, 3) && is_indexed(&f->table, 4));
	assert_false(is_indexed(&f->table, 5) || is_indexed(&f->table, sizeof(function)));
	assert_int_equal(arrlenu(f->table.pointers), 1);
	assert_int_equal(f->table.pointers[0], 0x126);
}

static void code_jumps_into_each_new_page(void **state)
{
	struct fixture *f = *state;

	memset(f->bytes + PAGE_BYTES - 1, NOP, 2);
	assert_int_equal(op_table_explore(&f->table, &f->code, PAGE_BYTES - 1, 1), 3);

	const struct trace_op *second = &f->table.memory.ops[TRACE_FIRST_POSITION + 1];
	assert_int_equal(second->code, OP_JUMP);
	assert_int_equal(second->place, PAGE_BYTES);
	assert_int_equal(second->dst, 0);
}

static void a_cut_instruction_ends_the_trace(void **state)
{
	struct fixture *f = *state;

	f->bytes[sizeof(f->bytes) - 1] = 0xe8;
	assert_int_equal(op_table_explore(&f->table, &f->code, sizeof(f->bytes) - 1, 100), 1);
	assert_int_equal(f->table.memory.ops[TRACE_FIRST_POSITION].code, OP_STOP);
	assert_int_equal(op_table_explore(&f->table, &f->code, sizeof(f->bytes), 100), 0);
}

static void a_full_table_says_so_and_stays_whole(void **state)
{
	struct fixture *f = *state;
	struct trace_span span;

	memset(f->bytes, NOP, sizeof(f->bytes));
	size_t count = op_table_explore(&f->table, &f->code, 0, 1);
	assert_true(f->table.is_full);
	assert_in_range(f->table.count, CAPACITY / 2, CAPACITY);
	assert_int_equal(f->table.memory.ops[f->table.count - 1].code, OP_JUMP);
	for (uint32_t place = 0; place < sizeof(f->bytes); place++)
		assert_int_equal(is_indexed(&f->table, place), place < count);

	assert_true(op_table_new_span(&f->table, 3U << 30, &span));
	assert_false(op_table_new_span(&f->table, 1U << 30, &span));
	assert_false(op_table_new_span(&f->table, UINT64_MAX, &span));
}

static void a_moved_table_keeps_its_code_and_takes_more(void **state)
{
	struct fixture *f = *state;
	struct op_memory old = f->table.memory;

	memset(f->bytes, NOP, 2 * CAPACITY);
	size_t count = op_table_explore(&f->table, &f->code, 0, 1);
	op_table_move(&f->table, memory_of(4 * CAPACITY));
	free_memory(old);
	count += op_table_explore(&f->table, &f->code, count, 1);
	assert_false(f->table.is_full);
	assert_int_equal(count, 2 * CAPACITY + 1);
	for (uint32_t place = 0; place < sizeof(f->bytes); place++)
		assert_int_equal(is_indexed(&f->table, place), place < count);
}

static void compare_with_decoding(struct translator *translator, const struct x86_code *code,
				  uint32_t place)
{
	struct trace_op copied[MAX_OPS_PER_INSTRUCTION], decoded[MAX_OPS_PER_INSTRUCTION];
	struct translator fresh = { 0 };
	struct translated got = translator_run(translator, code, place, copied);
	struct translated expected = translator_run(&fresh, code, place, decoded);

	assert_int_equal(got.length, expected.length);
	assert_int_equal(got.flow, expected.flow);
	assert_int_equal(got.lead, expected.lead);
	assert_int_equal(got.target, expected.target);
	assert_int_equal(got.op_count, expected.op_count);
	assert_memory_equal(copied, decoded, got.op_count * sizeof(*copied));
	translator_clear(&fresh);
}

/* Starting at every byte of real code gives both common instructions and odd ones. */
static void patterns_give_what_decoding_does(void **state)
{
	struct fixture *f = *state;
	struct x86_code code = { .bytes = (const uint8_t *)ZydisDecoderInit, .size = 32 << 10 };
	static const uint8_t far_loads[] = { 0x8b, 0x05, 1,    0,    0,	   0,
					     0x8b, 0x05, 0xff, 0xff, 0xff, 0x7f };
	unsigned seed = 1;

	for (uint32_t place = 0; place < code.size; place++)
		compare_with_decoding(&f->table.translator, &code, place);
	for (int round = 0; round < 20; round++) {
		for (size_t i = 0; i < sizeof(f->bytes); i++)
			f->bytes[i] = rand_r(&seed);
		memcpy(f->bytes, far_loads, sizeof(far_loads));
		for (uint32_t place = 0; place < sizeof(f->bytes); place++)
			compare_with_decoding(&f->table.translator, &f->code, place);
	}
}

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);

	op_table_move(&f->table, memory_of(CAPACITY));
	memset(f->bytes, RET, sizeof(f->bytes));
	f->code = (struct x86_code){ .bytes = f->bytes, .size = sizeof(f->bytes) };
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	free_memory(f->table.memory);
	op_table_clear(&f->table);
	free(f);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_function_is_finished_but_its_callees_wait_for_budget, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_sweep_finds_jump_table_cases_and_pointers, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(code_jumps_into_each_new_page, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_cut_instruction_ends_the_trace, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_full_table_says_so_and_stays_whole, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_moved_table_keeps_its_code_and_takes_more, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(patterns_give_what_decoding_does, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
