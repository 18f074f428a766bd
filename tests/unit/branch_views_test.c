/* The views of branches, blocks and code, and the PGO formats, on a program with known answers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "base/log.h"
#include "output/pgo.h"
#include "tests/support/profile_fixture.h"
#include "tests/support/toy_program.h"

#define TOY(...)                                                                                   \
	AUTO(toy) *toy = toy_new(&(struct toy_options){ .first_trips = 5,                          \
							.second_trips = 3,                         \
							.rare_percent = 30,                        \
							.samples = 1000,                           \
							__VA_ARGS__ })

static size_t row_at(const struct table *table, const char *key, uint64_t addr)
{
	for (size_t row = 0; row < arrlenu(table->rows); row++) {
		struct cell cell = fixture_cell(table, row, key);

		if (cell.kind == CELL_ADDRESS && cell.address == addr)
			return row;
	}
	fail_msg("no row has the %s %#lx", key, addr);
	return 0;
}

static void assert_holds(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" is not in:\n%s", part, text);
}

static void emulated_records_have_no_mispredictions_or_cycles(UNUSED void **state)
{
	TOY(.is_hardware = false);
	AUTO(report) *report = fixture_view(toy->selection, view_branch, NULL);
	const struct table *rows = fixture_table(report, "rows");
	size_t pick = row_at(rows, "from_address", TOY_PICK);

	assert_string_equal(fixture_field(report, "branch_source").text, "emulated");
	assert_int_equal(fixture_field(report, "branch_records").count, 32000);
	assert_in_range(fixture_cell(rows, pick, "taken_percent").number, 28, 32);
	assert_int_equal(fixture_cell(rows, pick, "mispredicted").kind, CELL_NULL);
	assert_int_equal(fixture_cell(fixture_table(report, "blocks"), 0, "cycles").kind,
			 CELL_NULL);
	assert_string_equal(fixture_cell(fixture_table(report, "trace_ends"), 0, "reason").text,
			    "full");
	assert_true(fixture_cell(fixture_table(report, "coverage"), 0, "mean_records").number ==
		    32);
}

static void hardware_records_are_each_counted_once(UNUSED void **state)
{
	TOY(.is_hardware = true);
	AUTO(report) *report = fixture_view(toy->selection, view_branch, NULL);
	const struct table *rows = fixture_table(report, "rows");
	uint64_t count = 0;

	for (size_t row = 0; row < arrlenu(rows->rows); row++) {
		bool is_pick = fixture_cell(rows, row, "from_address").address == TOY_PICK;
		uint64_t own = fixture_cell(rows, row, "count").count;

		assert_int_equal(fixture_cell(rows, row, "mispredicted").kind, CELL_COUNT);
		assert_int_equal(fixture_cell(rows, row, "mispredicted").count, is_pick ? own : 0);
		count += own;
	}
	assert_string_equal(fixture_field(report, "branch_source").text, "hardware");
	assert_int_equal(count, 32000);
}

static void without_records_blocks_still_rank_by_time(UNUSED void **state)
{
	TOY(.slow_addr = TOY_JOIN, .slowness = 20);

	array_for_each(sample, toy->profile->samples)
		sample->record_count = sample->trace_end = 0;

	AUTO(report) *report = fixture_view(toy->selection, view_branch, NULL);
	const struct table *blocks = fixture_table(report, "blocks");
	assert_string_equal(fixture_field(report, "branch_source").text, "none");
	assert_int_equal(fixture_cell(blocks, 0, "start").address, TOY_JOIN);
	assert_int_equal(fixture_cell(blocks, 0, "executions").kind, CELL_NULL);
	assert_holds(report->notes[0], "bpfprof --branch");
}

static void history_folds_a_loop_and_ends_with_the_callers(UNUSED void **state)
{
	AUTO(toy) *toy = toy_new(&(struct toy_options){
		.first_trips = 10000000, .samples = 10, .is_hardware = true });
	struct profile *profile = toy->profile;

	array_for_each(sample, profile->samples)
		sample->stack = profile_add_stack(profile, TOY_JOIN - TOY_MAIN, sample->stack);

	AUTO(report) *report = fixture_view(toy->selection, view_branch_history, NULL);
	const struct table *rows = fixture_table(report, "rows");
	assert_int_equal(arrlenu(rows->rows), 3);
	assert_string_equal(fixture_cell(rows, 0, "function").text, "main");
	assert_int_equal(fixture_cell(rows, 0, "count").kind, CELL_NULL);
	assert_int_equal(fixture_cell(rows, 1, "count").count, 320);
	assert_true(fixture_cell(rows, 1, "iterations").number == 32);
	assert_true(fixture_cell(rows, 1, "predicted_percent").number == 100);
	assert_string_equal(fixture_cell(rows, 2, "function").text, "pick");
	assert_int_equal(rows->rows[2].depth, 2);
}

static void history_accounts_for_every_record(UNUSED void **state)
{
	TOY(.trip_spread = 9);
	AUTO(report) *report = fixture_view(toy->selection, view_branch_history, NULL);
	const struct table *rows = fixture_table(report, "rows");
	uint64_t count = 0;

	for (size_t row = 0; row < arrlenu(rows->rows); row++)
		count += fixture_cell(rows, row, "count").count;
	assert_int_equal(count, 32000);
}

static void annotation_marks_targets_and_names_calls(UNUSED void **state)
{
	TOY(.is_hardware = false);
	AUTO(report) *report = fixture_view(toy->selection, view_annotate, NULL);
	const struct table *rows = fixture_table(report, "rows");

	assert_string_equal(
		fixture_cell(rows, row_at(rows, "address", TOY_CALL), "instruction").text,
		"call pick");
	assert_true(fixture_cell(rows, row_at(rows, "address", TOY_FIRST), "is_jump_target").flag);
	assert_false(fixture_cell(rows, row_at(rows, "address", TOY_CALL), "is_jump_target").flag);
	assert_in_range(
		fixture_cell(rows, row_at(rows, "address", TOY_FIRST_JUMP), "taken_percent").number,
		78, 82);
}

static void an_inlined_function_is_shown_where_it_was_inlined(UNUSED void **state)
{
	TOY(.is_hardware = false);
	AUTO(report) *report = fixture_view(toy->selection, view_annotate,
					    &(struct view_options){ .subject = "helper" });
	AUTO_FREE char *text = fixture_text(report, 80);

	assert_holds(text, "helper, inlined into pick");
	assert_holds(text, "helper.h:7");
	assert_null(strstr(text, "jmp"));
}

static void an_unknown_function_is_an_error(UNUSED void **state)
{
	TOY(.is_hardware = false);
	AUTO(report) *report = report_new();
	struct error err;

	assert_int_equal(view_annotate(toy->selection,
				       &(struct view_options){ .subject = "absent" }, report, &err),
			 -1);
	assert_holds(err.message, "absent");
}

static void each_optimiser_gets_its_own_kind_of_address(UNUSED void **state)
{
	AUTO(toy) *toy = toy_new(&(struct toy_options){ .first_trips = 10000000, .samples = 10 });
	AUTO_FREE char *profgen = fixture_export(toy->selection, pgo_write_llvm_profgen);
	AUTO_FREE char *bolt = fixture_export(toy->selection, pgo_write_bolt);

	assert_string_equal(profgen, "1\n1-2:310\n1\n2->1:320\n");
	assert_string_equal(bolt, "B 1002 1001 320 0\nF 1001 1002 310\n");
}

/* A saved profile is checked for its references, not for whether its branches make sense. */
static void senseless_records_do_no_harm(UNUSED void **state)
{
	static view_fn *const views[] = { view_branch, view_branch_history, view_annotate };

	for (unsigned round = 0, seed = 1; round < 12; round++) {
		TOY(.lacks_code = round % 3 == 0, .is_hardware = round % 2);
		struct profile *profile = toy->profile;
		uint32_t size = TOY_END - TOY_MAIN;

		array_for_each(byte, profile->code_bytes)
			*byte = rand_r(&seed) % 8 ? *byte : rand_r(&seed);
		array_for_each(record, profile->branch_records)
			if (rand_r(&seed) % 4 == 0)
				record->branch = profile_add_branch(
					profile, &(struct branch){ rand_r(&seed) % size,
								   rand_r(&seed) % size,
								   rand_r(&seed) % 20, 0 });
		array_for_each(sample, profile->samples)
			sample->trace_tail = rand_r(&seed) % 40;
		for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
			AUTO(report) *report = fixture_view(toy->selection, views[i], NULL);

			assert_int_equal(fixture_field(report, "branch_records").count, 32000);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(emulated_records_have_no_mispredictions_or_cycles),
		cmocka_unit_test(hardware_records_are_each_counted_once),
		cmocka_unit_test(without_records_blocks_still_rank_by_time),
		cmocka_unit_test(history_folds_a_loop_and_ends_with_the_callers),
		cmocka_unit_test(history_accounts_for_every_record),
		cmocka_unit_test(annotation_marks_targets_and_names_calls),
		cmocka_unit_test(an_inlined_function_is_shown_where_it_was_inlined),
		cmocka_unit_test(an_unknown_function_is_an_error),
		cmocka_unit_test(each_optimiser_gets_its_own_kind_of_address),
		cmocka_unit_test(senseless_records_do_no_harm),
	};

	log_set_level(LOG_ERROR);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
