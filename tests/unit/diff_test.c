/* Pairing, scaling and reporting, on profiles made from text. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/diff/diff_streams.h"
#include "base/clock.h"
#include "tests/support/profile_fixture.h"

struct sides {
	struct profile *profiles[SIDE_COUNT];
	struct selection *selections[SIDE_COUNT];
	struct diff *diff;
	struct error err;
};

static void sides_clear(struct sides *sides)
{
	diff_free(sides->diff);
	for_each_side(side) {
		selection_free(sides->selections[side]);
		profile_free(sides->profiles[side]);
	}
}
#define AUTO_SIDES __attribute__((cleanup(sides_clear)))

/* Two commands that each ran to their end in a second. */
static struct sides sides_of(const char *old, const char *new)
{
	struct sides sides = { .profiles = { fixture_profile(old), fixture_profile(new) } };

	for_each_side(side) {
		arrclear(sides.profiles[side]->runs);
		arrput(sides.profiles[side]->runs,
		       ((struct run){ .duration_ns = NS_PER_SECOND, .ran_to_end = true }));
	}
	return sides;
}

static int compare(struct sides *sides, const char *measure)
{
	struct diff_options options = { 0 };

	if (measure && diff_parse_measure(measure, &options, &sides->err) < 0)
		return -1;
	for_each_side(side)
		sides->selections[side] = fixture_select(sides->profiles[side], NULL);
	return diff_new(sides->selections[OLD], sides->selections[NEW], &options, &sides->diff,
			&sides->err);
}

static const struct function_pair *pair_named(const struct sides *sides, const char *name)
{
	array_for_each(id, sides->diff->ranking)
		if (strcmp(sides->diff->pairs[*id].name, name) == 0)
			return &sides->diff->pairs[*id];
	return NULL;
}

static void assert_samples(const struct sides *sides, const char *name, uint64_t old, uint64_t new)
{
	const struct function_pair *pair = pair_named(sides, name);

	assert_non_null(pair);
	assert_int_equal(pair->self[OLD].samples, old);
	assert_int_equal(pair->self[NEW].samples, new);
}

static long percent_ratio(const struct sides *sides, const char *name)
{
	const struct function_pair *pair = pair_named(sides, name);

	if (!pair)
		return -1;
	return lround(100 * diff_cost(sides->diff, NEW, pair->self[NEW]) /
		      diff_cost(sides->diff, OLD, pair->self[OLD]));
}

static void suffixes_and_object_names_do_not_matter(UNUSED void **state)
{
	AUTO_SIDES struct sides sides = sides_of("t;v1`f.isra.0 count=10\n"
						 "t;v1`f.isra.0.cold count=1\n"
						 "t;v1`g.llvm.123 count=5\n"
						 "t;v1`main.part count=2\n"
						 "t;libz.so.1.2`f count=7",
						 "t;v2`f count=12\n"
						 "t;v2`g.constprop.3 count=6\n"
						 "t;v2`main count=3\n"
						 "t;libz.so.1.3`f count=8");

	assert_int_equal(compare(&sides, NULL), 0);
	assert_samples(&sides, "f", 11, 12);
	assert_samples(&sides, "g", 5, 6);
	assert_samples(&sides, "main.part", 2, 0);
	assert_int_equal(arrlenu(sides.diff->ranking), 5);
}

static void an_inlined_function_keeps_its_cost(UNUSED void **state)
{
	AUTO_SIDES struct sides sides =
		sides_of("t;main@a.c:9;f@a.c:2 count=900", "t;main@a.c:9;^f@a.c:2 count=800");

	assert_int_equal(compare(&sides, NULL), 0);
	assert_samples(&sides, "f", 900, 800);
}

static void without_lines_inlining_is_told_from_removal(UNUSED void **state)
{
	AUTO_SIDES struct sides sides = sides_of("t;main;host count=100\n"
						 "t;main;host;inlined count=900\n"
						 "t;main;removed count=900",
						 "t;main;host count=950");

	assert_int_equal(compare(&sides, NULL), 0);
	assert_samples(&sides, "host", 1000, 950);
	assert_null(pair_named(&sides, "inlined"));
	assert_int_equal(pair_named(&sides, "removed")->change.verdict, VERDICT_GONE);
}

static void a_few_samples_are_neither_new_nor_gone(UNUSED void **state)
{
	AUTO_SIDES struct sides sides =
		sides_of("t;f count=900\nt;rare count=4",
			 "t;f count=900\nt;rarer count=3\nt;added count=200");

	assert_int_equal(compare(&sides, NULL), 0);
	assert_int_equal(pair_named(&sides, "rare")->change.verdict, VERDICT_UNSURE);
	assert_int_equal(pair_named(&sides, "rarer")->change.verdict, VERDICT_UNSURE);
	assert_int_equal(pair_named(&sides, "added")->change.verdict, VERDICT_NEW);
}

static void each_measure_scales_as_it_says(UNUSED void **state)
{
	static const struct {
		const char *measure, *unit;
		bool ran_to_end;
		long percent;
	} cases[] = {
		{ NULL, "ms", true, 100 },	   { NULL, "ms/s", false, 50 },
		{ "rate", "ms/s", true, 50 },	   { "absolute", "ms", false, 100 },
		{ "share", "percent", true, 25 },  { "2:3", "ms", true, 150 },
		{ "rate,1:2", "ms/s", true, 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		/* The new side is sampled ten times as often, for twice as long. */
		AUTO_SIDES struct sides sides =
			sides_of("t;f count=100 period=1000000",
				 "t;f count=1000 period=1000000\nt;g count=3000 period=3000000");

		sides.profiles[NEW]->runs->duration_ns *= 2;
		sides.profiles[NEW]->runs->ran_to_end = cases[i].ran_to_end;
		assert_int_equal(compare(&sides, cases[i].measure), 0);
		assert_string_equal(sides.diff->unit, cases[i].unit);
		assert_int_equal(percent_ratio(&sides, "f"), cases[i].percent);
		assert_int_equal(arrlenu(sides.diff->warnings), !cases[i].ran_to_end);
	}
}

static void bad_measures_are_refused(UNUSED void **state)
{
	static const char *const bad[] = { "",	   "fast",  "1:",    "0:1",
					   "1:-2", "nan:1", "1:2:3", "1:inf" };
	struct diff_options options = { 0 };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(diff_parse_measure(bad[i], &options, &err), -1);
}

static void different_events_are_refused(UNUSED void **state)
{
	AUTO_SIDES struct sides sides = sides_of("t;f event=cycles", "t;f event=cache-misses");

	assert_int_equal(compare(&sides, NULL), -1);
	assert_non_null(strstr(sides.err.message, "different events"));
}

static void dropping_out_of_the_top_is_not_vanishing(UNUSED void **state)
{
	AUTO_SIDES struct sides sides = sides_of("t;main;a count=900\nt;main;b count=50",
						 "t;main;a count=40\nt;main;b count=700");
	AUTO(report) *report = report_new();

	assert_int_equal(compare(&sides, NULL), 0);
	assert_int_equal(view_diff(sides.diff, DIFF_ALL, &(struct view_options){ .top = 1 }, report,
				   &sides.err),
			 0);

	const struct table *streams = fixture_table(report, "streams");
	assert_int_equal(arrlenu(streams->rows), 2);
	for (size_t row = 0; row < 2; row++)
		assert_string_equal(fixture_cell(streams, row, "status").text, "matched");
	assert_int_equal(fixture_cell(streams, 0, "new_samples").count, 40);
}

static void rotations_of_a_cycle_come_out_alike(UNUSED void **state)
{
	static const uint32_t twice[] = { 3, 1, 4, 1, 5, 3, 1, 4, 1, 5 };

	for (size_t start = 0; start < 5; start++) {
		uint32_t steps[5];

		memcpy(steps, twice + start, sizeof(steps));
		cycle_normalize(steps, 5);
		assert_memory_equal(steps, twice + 1, sizeof(steps));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(suffixes_and_object_names_do_not_matter),
		cmocka_unit_test(an_inlined_function_keeps_its_cost),
		cmocka_unit_test(without_lines_inlining_is_told_from_removal),
		cmocka_unit_test(a_few_samples_are_neither_new_nor_gone),
		cmocka_unit_test(each_measure_scales_as_it_says),
		cmocka_unit_test(bad_measures_are_refused),
		cmocka_unit_test(different_events_are_refused),
		cmocka_unit_test(dropping_out_of_the_top_is_not_vanishing),
		cmocka_unit_test(rotations_of_a_cycle_come_out_alike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
