/* The fields of a perf sample, from its bytes to its resolved frames and branches. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <asm/perf_regs.h>
#include <string.h>

#include "tests/support/perf_file.h"

#define APP UINT64_C(0x400000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)
#define IN_USER PERF_RECORD_MISC_USER
#define IN_KERNEL PERF_RECORD_MISC_KERNEL

/* The words after the address, task and time. */
#define ADD_SAMPLE(file, mode, ip, ...)                                                            \
	perf_file_record(file, PERF_RECORD_SAMPLE, mode, WORDS(ip, TASK(PID), 10, __VA_ARGS__))

enum {
	PID = 7,
	FEATURE_ARCH = 6,
};

static struct perf_file mapped_file(uint64_t fields)
{
	struct perf_file file = { 0 };

	perf_file_event(&file, PLAIN_FIELDS | fields);
	perf_file_mmap(&file, 0, KERNEL_PID, KERNEL, 1 << 20, "[kernel.kallsyms]_text");
	perf_file_mmap(&file, 1, PID, APP, 1 << 24, "/nowhere/app");
	return file;
}

static void assert_stack(const struct perf_sample_seen *sample, const char *stack,
			 enum stack_end end)
{
	assert_string_equal(sample->stack, stack);
	assert_int_equal(sample->end, end);
}

static void follows_call_chains(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = mapped_file(PERF_SAMPLE_CALLCHAIN);

	ADD_SAMPLE(&file, IN_KERNEL, KERNEL + 8, 6, PERF_CONTEXT_KERNEL, KERNEL + 8, KERNEL + 0x21,
		   PERF_CONTEXT_USER, APP + 0x10, APP + 0x31);
	ADD_SAMPLE(&file, IN_KERNEL, KERNEL + 8, 2, PERF_CONTEXT_KERNEL, KERNEL + 8);
	ADD_SAMPLE(&file, IN_USER, APP, 4, PERF_CONTEXT_USER, APP, 0x1234, APP + 9);
	ADD_SAMPLE(&file, IN_USER, 0x1234, 3, PERF_CONTEXT_USER, 0x1234, APP + 9);
	ADD_SAMPLE(&file, IN_USER, APP + 5, 0);
	/* A precise sample whose interrupt came after a system call had begun. */
	ADD_SAMPLE(&file, IN_USER, APP + 2, 5, PERF_CONTEXT_KERNEL, KERNEL, PERF_CONTEXT_USER,
		   APP + 4, APP + 9);

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(arrlenu(result.samples), 6);
	assert_stack(&result.samples[0],
		     "[kernel.kallsyms]+0x8 [kernel.kallsyms]+0x20 app+0x10 app+0x30",
		     STACK_UNCHECKED);
	assert_stack(&result.samples[1], "[kernel.kallsyms]+0x8", STACK_KERNEL_ONLY);
	assert_stack(&result.samples[2], "app+0x0", STACK_BAD_FRAME);
	assert_stack(&result.samples[3], "?+0x1234", STACK_BAD_FRAME);
	assert_stack(&result.samples[4], "app+0x5", STACK_UNCHECKED);
	assert_stack(&result.samples[5], "app+0x2 app+0x8", STACK_UNCHECKED);
}

static void cuts_a_chain_at_the_depth_limit(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = mapped_file(PERF_SAMPLE_CALLCHAIN);
	uint64_t words[4 + MAX_STACK_DEPTH + 1] = { APP + 1, TASK(PID), 10, MAX_STACK_DEPTH + 1 };

	for (size_t i = 4; i < ARRAY_SIZE(words); i++)
		words[i] = APP + 1;
	perf_file_record(&file, PERF_RECORD_SAMPLE, IN_USER, words, sizeof(words));

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(result.samples->depth, MAX_STACK_DEPTH);
	assert_int_equal(result.samples->end, STACK_TOO_DEEP);
}

static void keeps_no_kernel_address(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = mapped_file(PERF_SAMPLE_PERIOD);
	AUTO_PERF_FILE struct perf_file hidden = { 0 };

	ADD_SAMPLE(&file, IN_KERNEL, MODULE, 1);
	ADD_SAMPLE(&file, IN_USER, KERNEL + 8, 1);
	ADD_SAMPLE(&file, PERF_RECORD_MISC_GUEST_KERNEL, KERNEL + 8, 1);
	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(arrlenu(result.samples), 3);
	array_for_each(sample, result.samples)
		assert_string_equal(sample->stack, "?+0x0");

	perf_file_event(&hidden, PLAIN_FIELDS | PERF_SAMPLE_PERIOD);
	perf_file_mmap(&hidden, 0, KERNEL_PID, 0, 0, "[kernel.kallsyms]_text");
	ADD_SAMPLE(&hidden, IN_KERNEL, KERNEL + 8, 1);
	AUTO_PERF_RESULT struct perf_file_result restricted = perf_file_read(&hidden);
	assert_string_equal(restricted.samples->stack, "[kernel.kallsyms]+0x0");
}

static void decodes_branch_records(UNUSED void **state)
{
	const uint64_t wrong_path = PERF_BR_SPEC_WRONG_PATH << 24;
	const uint64_t missed_call = BRANCH_MISPREDICTED | 300 << 4 | PERF_BR_CALL << 20;
	AUTO_PERF_FILE struct perf_file file = mapped_file(PERF_SAMPLE_BRANCH_STACK);

	file.events->branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX;
	ADD_SAMPLE(&file, IN_USER, APP, 6, /* hardware index */ 31, /* newest first: */
		   MODULE, APP, 0, APP + 0x2000, APP + 0x200000, 0, 0, 0, 0, APP + 0x28,
		   APP + 0x1000, missed_call, APP + 0x24, APP + 0x90, wrong_path, APP + 0x10,
		   APP + 0x20, BRANCH_PREDICTED);

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	const struct resolved_branch *branches = result.samples->branches;
	assert_int_equal(result.info.branch_source, BRANCH_SOURCE_HARDWARE);
	assert_int_equal(result.samples->branch_count, 4);
	assert_int_equal(branches[0].from.addr, 0x10);
	assert_int_equal(branches[0].flags, BRANCH_PREDICTED);
	assert_int_equal(branches[0].page_bits, 0);
	assert_int_equal(branches[1].to.addr, 0x1000);
	assert_int_equal(branches[1].flags, BRANCH_MISPREDICTED);
	assert_int_equal(branches[1].cycles, 300);
	assert_int_equal(branches[1].type, PERF_BR_CALL);
	assert_int_equal(branches[1].page_bits, 12);
	assert_int_equal(branches[2].flags, BRANCH_AFTER_GAP);
	assert_int_equal(branches[2].page_bits, 21);
	assert_int_equal(branches[3].flags, BRANCH_AFTER_GAP);
	assert_int_equal(branches[3].from.addr, 0);
}

static void a_filter_leaves_gaps_and_call_stack_mode_a_stack(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = mapped_file(PERF_SAMPLE_BRANCH_STACK);

	ADD_SAMPLE(&file, IN_USER, APP + 0x44, 2, APP + 0x28, APP + 0x40, 0, APP + 0x10, APP + 0x20,
		   0);

	file.events->branch_sample_type = PERF_SAMPLE_BRANCH_ANY_CALL;
	AUTO_PERF_RESULT struct perf_file_result calls = perf_file_read(&file);
	assert_int_equal(calls.samples->branches[1].flags, BRANCH_AFTER_GAP);

	file.events->branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
	AUTO_PERF_RESULT struct perf_file_result stack = perf_file_read(&file);
	assert_stack(stack.samples, "app+0x44 app+0x28 app+0x10", STACK_UNCHECKED);
	assert_int_equal(stack.info.branch_source, BRANCH_SOURCE_NONE);
}

static void a_leader_samples_for_the_members_that_moved(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = mapped_file(PERF_SAMPLE_ID | PERF_SAMPLE_READ);
	static const uint64_t events[] = { 0, 1, 0, 0, 1 }, periods[] = { 100, 7, 150, 50, 3 };

	file.events->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				   PERF_FORMAT_ID | PERF_FORMAT_LOST;
	perf_file_event(&file, file.events->sample_type);
	ADD_SAMPLE(&file, IN_USER, APP, 1, 2, 999, 100, 1, 0, 7, 2, 0);
	ADD_SAMPLE(&file, IN_USER, APP, 1, 2, 999, 250, 1, 0, 7, 2, 0);
	ADD_SAMPLE(&file, IN_USER, APP, 1, 2, 999, 300, 1, 0, 10, 2, 0);

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(arrlenu(result.samples), ARRAY_SIZE(events));
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		assert_int_equal(result.samples[i].raw.event, events[i]);
		assert_int_equal(result.samples[i].raw.period, periods[i]);
	}
}

static void reads_memory_samples_after_raw_data(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file =
		mapped_file(PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW | PERF_SAMPLE_WEIGHT_STRUCT |
			    PERF_SAMPLE_DATA_SRC);

	ADD_SAMPLE(&file, IN_USER, APP, 0xda7a, /* 12 raw bytes */ 12, 0, UINT64_C(9) << 32 | 250,
		   PERF_MEM_OP_STORE);

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(result.samples->raw.memory.addr, 0xda7a);
	assert_int_equal(result.samples->raw.memory.latency, 250);
	assert_true(result.samples->raw.memory.is_store);
}

/* Generated code has no unwind rules, so the walk follows the frame pointer. */
static void walks_a_stack_dump_of_x86_only(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file =
		mapped_file(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);

	file.events->exclude_callchain_user = 1;
	file.events->sample_regs_user =
		1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;
	perf_file_mmap(&file, 2, PID, 0x100000, 0x1000, "//anon");
	ADD_SAMPLE(&file, IN_USER, 0x100004, PERF_SAMPLE_REGS_ABI_64, 0x8000, 0x8000, 0x100004,
		   /* room */ 32, 0x8010, 0x100021, 0x8020, 0x100031, /* used */ 16);

	AUTO_PERF_RESULT struct perf_file_result x86 = perf_file_read(&file);
	assert_int_equal(x86.samples->depth, 2);
	assert_non_null(strstr(x86.samples->stack, "+0x100020"));
	assert_true(stack_is_cut(x86.samples->end));

	perf_file_text_feature(&file, FEATURE_ARCH, "armv7l");
	AUTO_PERF_RESULT struct perf_file_result arm = perf_file_read(&file);
	assert_int_equal(arm.samples->depth, 1);
	assert_int_equal(arm.samples->end, STACK_UNSUPPORTED);
}

static void follows_fork_and_exec(UNUSED void **state)
{
	const struct perf_event_header fork = { .type = PERF_RECORD_FORK };
	const struct perf_event_header comm = { .type = PERF_RECORD_COMM };
	const struct perf_event_header exec = { PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0 };
	const uint64_t child_and_parent = (uint64_t)PID << 32 | 8;
	AUTO_PERF_FILE struct perf_file file = mapped_file(0);

	perf_file_side_band(&file, comm, 2, "parent", WORDS(TASK(PID)));
	perf_file_side_band(&file, fork, 3, NULL, WORDS(child_and_parent, child_and_parent, 3));
	perf_file_side_band(&file, exec, 4, "next", WORDS(TASK(PID)));
	perf_file_record(&file, PERF_RECORD_SAMPLE, IN_USER, WORDS(APP, TASK(8), 5));
	perf_file_record(&file, PERF_RECORD_SAMPLE, IN_USER, WORDS(APP, TASK(PID), 6));

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_string_equal(result.samples[0].comm, "parent");
	assert_string_equal(result.samples[0].stack, "app+0x0");
	assert_string_equal(result.samples[1].comm, "next");
	assert_string_equal(result.samples[1].stack, "?+0x400000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_call_chains),
		cmocka_unit_test(cuts_a_chain_at_the_depth_limit),
		cmocka_unit_test(keeps_no_kernel_address),
		cmocka_unit_test(decodes_branch_records),
		cmocka_unit_test(a_filter_leaves_gaps_and_call_stack_mode_a_stack),
		cmocka_unit_test(a_leader_samples_for_the_members_that_moved),
		cmocka_unit_test(reads_memory_samples_after_raw_data),
		cmocka_unit_test(walks_a_stack_dump_of_x86_only),
		cmocka_unit_test(follows_fork_and_exec),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
