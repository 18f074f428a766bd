/* Blocks, odds and trip counts, from samples of a program whose answers are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analysis/code/loops.h"
#include "tests/support/toy_program.h"

struct study {
	struct toy *toy;
	struct blocks *blocks;
	struct loops *loops;
};

static void study_clear(struct study *study)
{
	loops_free(study->loops);
	blocks_free(study->blocks);
	toy_free(study->toy);
}

static struct study study_of(struct toy_options options)
{
	struct study study;

	options.first_trips = options.first_trips ?: 5;
	options.second_trips = options.second_trips ?: 3;
	options.rare_percent = options.rare_percent ?: 30;
	options.samples = options.samples ?: 4000;
	study.toy = toy_new(&options);
	study.blocks = blocks_new(study.toy->selection);
	study.loops = loops_new(study.blocks);
	return study;
}

#define STUDY(...)                                                                                 \
	__attribute__((cleanup(study_clear))) struct study study =                                 \
		study_of((struct toy_options){ __VA_ARGS__ })

static uint32_t id_at(const struct study *study, uint64_t addr)
{
	uint32_t id = blocks_find(study->blocks, 0, addr);

	assert_int_not_equal(id, NO_ID);
	return id;
}

static const struct block *block_at(const struct study *study, uint64_t addr)
{
	return &study->blocks->items[id_at(study, addr)];
}

static const struct loop_stats *loop_at(const struct study *study, uint64_t header)
{
	uint32_t loop = study->loops->nest->of_block[id_at(study, header)];

	assert_int_not_equal(loop, NO_ID);
	assert_int_equal(study->loops->nest->loops[loop].header, id_at(study, header));
	return &study->loops->stats[loop];
}

static double taken_share(const struct study *study, uint64_t addr)
{
	struct odds odds = flow_odds(study->blocks->flow, 0, addr);

	return loops_taken_percent(study->loops, study->blocks, 0, addr, odds) / 100;
}

/* cmocka's own comparison lets NaN pass. */
#define assert_near(value, expected, tolerance)                                                    \
	do {                                                                                       \
		if (!(fabs((value) - (expected)) <= (tolerance)))                                  \
			fail_msg("%s is %g, not %g", #value, (double)(value), (double)(expected)); \
	} while (0)

static void blocks_end_at_branches_and_before_targets(UNUSED void **state)
{
	static const uint64_t starts[] = { TOY_MAIN,	    TOY_FIRST, TOY_SECOND,
					   TOY_SECOND_JUMP, TOY_AGAIN, TOY_PICK,
					   TOY_JOIN,	    TOY_RARE,  TOY_END };
	STUDY(.samples = 500);
	uint64_t samples = 0;

	assert_int_equal(arrlenu(study.blocks->items), ARRAY_SIZE(starts) - 1);
	for (size_t i = 0; i + 1 < ARRAY_SIZE(starts); i++) {
		assert_int_equal(study.blocks->items[i].start, starts[i]);
		assert_int_equal(study.blocks->items[i].limit, starts[i + 1]);
		samples += study.blocks->items[i].weight.samples;
	}
	assert_int_equal(samples, 500);
	assert_int_equal(blocks_find(study.blocks, 0, TOY_END), NO_ID);
}

static void inlined_code_counts_as_the_line_of_its_call(UNUSED void **state)
{
	STUDY(.slow_addr = TOY_RARE, .slowness = 10);
	const struct profile *profile = study.toy->profile;
	const struct block *block = block_at(&study, TOY_RARE);

	assert_string_equal(profile_string(profile, block->file), "toy.c");
	assert_int_equal(block->first_line, TOY_RARE - TOY_MAIN + 1);
	assert_int_equal(block->last_line, TOY_RARE_JUMP - TOY_MAIN + 1);
	assert_int_equal(block->frame_count, 2);
	assert_string_equal(profile_string(profile, profile->frames[block->hot_frame].file),
			    "helper.h");
}

static void a_jump_back_from_a_rare_path_is_no_loop(UNUSED void **state)
{
	STUDY(.samples = 500);

	assert_int_equal(arrlenu(study.loops->nest->loops), 3);
	assert_int_equal(study.loops->nest->of_block[id_at(&study, TOY_JOIN)], NO_ID);
}

static void odds_and_trips_hold_wherever_samples_fall(UNUSED void **state)
{
	static const uint64_t slow[] = { TOY_MAIN, TOY_FIRST, TOY_SECOND, TOY_JOIN, TOY_RARE };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(slow); i++) {
		STUDY(.slow_addr = slow[i / 2], .slowness = 50, .is_hardware = i % 2);

		assert_near(taken_share(&study, TOY_PICK), 0.3, 0.02);
		assert_near(study.loops->nest->frequency[id_at(&study, TOY_RARE)], 0.3, 0.02);
		assert_near(study.loops->nest->frequency[id_at(&study, TOY_JOIN)], 1, 1e-9);
		assert_near(loop_at(&study, TOY_FIRST)->trips, 5, 1e-9);
		assert_near(loop_at(&study, TOY_SECOND)->trips, 3, 1e-9);
		assert_near(taken_share(&study, TOY_FIRST_JUMP), 4.0 / 5, 1e-9);
		assert_near(taken_share(&study, TOY_SECOND_JUMP), 2.0 / 3, 1e-9);
	}
}

static void runs_cut_by_the_window_do_not_shorten_the_mean(UNUSED void **state)
{
	STUDY(.first_trips = 1, .trip_spread = 20, .slow_addr = TOY_SECOND, .slowness = 20);

	assert_near(loop_at(&study, TOY_FIRST)->trips, 11, 0.3);
}

static void a_loop_longer_than_the_window_has_its_mean(UNUSED void **state)
{
	STUDY(.first_trips = 200, .samples = 20000);

	assert_near(loop_at(&study, TOY_FIRST)->trips, 200, 15);
	assert_false(loop_at(&study, TOY_FIRST)->is_lower_bound);
}

static void slow_code_before_a_long_loop_does_not_lengthen_it(UNUSED void **state)
{
	for (unsigned spread = 0; spread <= 80; spread += 80) {
		STUDY(.first_trips = 50 - spread / 2, .trip_spread = spread, .slow_addr = TOY_MAIN,
		      .slowness = 200);

		assert_near(loop_at(&study, TOY_FIRST)->trips, 50, 5);
	}
}

static void a_loop_that_is_never_left_has_a_lower_bound(UNUSED void **state)
{
	STUDY(.first_trips = 10000000, .samples = 100);

	assert_true(loop_at(&study, TOY_FIRST)->is_lower_bound);
	assert_in_range(loop_at(&study, TOY_FIRST)->trips, 32, 3200);
}

static void a_path_on_which_traces_stop_is_still_counted(UNUSED void **state)
{
	STUDY(.unknown_addr = TOY_RETURN);

	assert_near(taken_share(&study, TOY_PICK), 0.3, 0.03);
}

/* Over a range of trip counts: how often the two loops' counts were given, and so checked. */
static unsigned compare_slow_and_fast(struct toy_options options)
{
	unsigned compared = 0;

	for (unsigned trips = 2; trips < 2000; trips += trips / 2) {
		options.first_trips = options.second_trips = trips;
		options.slow_addr = TOY_FIRST;
		options.slowness =
			70; /* which makes a trip ten times as slow as the second loop's */
		options.samples = options.samples ?: 1000;

		__attribute__((cleanup(study_clear))) struct study study = study_of(options);
		double ratio = study.loops->executions[id_at(&study, TOY_FIRST)] /
			       study.loops->executions[id_at(&study, TOY_SECOND)];

		if (isnan(ratio))
			continue;
		compared++;
		assert_near(log2(ratio), 0, 1);
	}
	return compared;
}

static void counts_of_a_slow_and_a_fast_loop_agree_or_are_withheld(UNUSED void **state)
{
	assert_in_range(compare_slow_and_fast((struct toy_options){ 0 }), 1, 10);
	assert_in_range(compare_slow_and_fast((struct toy_options){
				.is_hardware = true, .lacks_cycles = true, .event = "cycles" }),
			1, 10);
}

static void cycles_in_the_records_correct_the_counts(UNUSED void **state)
{
	assert_int_equal(compare_slow_and_fast((struct toy_options){
				 .is_hardware = true, .event = "cycles:u", .samples = 3000 }),
			 18);
}

static void an_event_that_counts_branches_needs_no_correction(UNUSED void **state)
{
	STUDY(.is_hardware = true, .first_trips = 500, .event = "br_inst_retired.near_taken");

	for (size_t id = 0; id < arrlenu(study.blocks->items); id++)
		assert_near(study.loops->executions[id], study.blocks->items[id].seen, 1e-6);
}

static void types_come_from_the_code_or_else_from_the_ranges(UNUSED void **state)
{
	for (int lacks_code = 0; lacks_code < 2; lacks_code++) {
		STUDY(.is_hardware = true, .lacks_code = lacks_code);
		const struct flow *flow = study.blocks->flow;

		assert_int_equal(flow->branches[*flow_site(flow, 0, TOY_PICK).branches].type,
				 PERF_BR_COND);
		assert_int_equal(flow->branches[*flow_site(flow, 0, TOY_CALL).branches].type,
				 lacks_code ? PERF_BR_UNKNOWN : PERF_BR_CALL);
	}
}

static void records_alone_give_blocks_cycles_and_plain_loops(UNUSED void **state)
{
	STUDY(.is_hardware = true, .lacks_code = true);
	const struct block *join = block_at(&study, TOY_JOIN);
	double in_blocks = 0, in_ranges = 0;

	assert_int_equal(join->start, TOY_JOIN);
	assert_int_equal(join->last, TOY_RETURN);
	assert_near(loop_at(&study, TOY_FIRST)->trips, 5, 1e-9);
	array_for_each(block, study.blocks->items)
		in_blocks += block->cycles;
	array_for_each(range, study.blocks->flow->ranges)
		in_ranges += range->cycles;
	assert_true(in_ranges > 0);
	assert_near(in_blocks, in_ranges, 1e-3);
}

static void no_range_spans_a_gap(UNUSED void **state)
{
	AUTO(toy) *toy = toy_new(
		&(struct toy_options){ .first_trips = 5, .second_trips = 3, .samples = 10 });

	array_for_each(record, toy->profile->branch_records)
		record->flags |= BRANCH_AFTER_GAP;

	AUTO(flow) *flow = flow_new(toy->selection);
	assert_int_equal(flow->record_count, 320);
	assert_int_equal(arrlenu(flow->ranges), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_end_at_branches_and_before_targets),
		cmocka_unit_test(inlined_code_counts_as_the_line_of_its_call),
		cmocka_unit_test(a_jump_back_from_a_rare_path_is_no_loop),
		cmocka_unit_test(odds_and_trips_hold_wherever_samples_fall),
		cmocka_unit_test(runs_cut_by_the_window_do_not_shorten_the_mean),
		cmocka_unit_test(a_loop_longer_than_the_window_has_its_mean),
		cmocka_unit_test(slow_code_before_a_long_loop_does_not_lengthen_it),
		cmocka_unit_test(a_loop_that_is_never_left_has_a_lower_bound),
		cmocka_unit_test(a_path_on_which_traces_stop_is_still_counted),
		cmocka_unit_test(counts_of_a_slow_and_a_fast_loop_agree_or_are_withheld),
		cmocka_unit_test(cycles_in_the_records_correct_the_counts),
		cmocka_unit_test(an_event_that_counts_branches_needs_no_correction),
		cmocka_unit_test(types_come_from_the_code_or_else_from_the_ranges),
		cmocka_unit_test(records_alone_give_blocks_cycles_and_plain_loops),
		cmocka_unit_test(no_range_spans_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
