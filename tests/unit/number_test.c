#include <setjmp.h>
#include <stdarg.h>

#include "base/array.h"
#include "cli/number.h"

#include <cmocka.h>

static void test_counts_keep_to_their_range(UNUSED void **state)
{
	const char *refused[] = { "", "0", "11", "-1", "+1", " 1", "1 ", "1.0", "0x1", "1k" };
	struct error err;
	uint64_t count;

	assert_int_equal(parse_count("010", 10, &count, &err), 0);
	assert_int_equal(count, 10);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(parse_count(refused[i], 10, &count, &err), -1);
	assert_int_equal(parse_count("18446744073709551616", UINT64_MAX, &count, &err), -1);
}

static void test_ids_are_listed_once(UNUSED void **state)
{
	AUTO_ARRAY pid_t *ids = NULL;
	const pid_t expected[] = { 7, 3, 9, 12 };
	struct error err;

	assert_int_equal(parse_ids("7,3,7", &ids, &err), 0);
	assert_int_equal(parse_ids("3 9\n12", &ids, &err), 0);
	assert_int_equal(arrlenu(ids), ARRAY_SIZE(expected));
	assert_memory_equal(ids, expected, sizeof(expected));
}

static void test_seconds_are_exact_in_nanoseconds(UNUSED void **state)
{
	const struct {
		const char *text;
		uint64_t ns;
	} taken[] = { { "0", 0 },
		      { "2", 2000000000 },
		      { ".3", 300000000 },
		      { "1.1s", 1100000000 },
		      { "0.5ms", 500000 } };
	const char *refused[] = { "", ".", "s", "-1", "inf", "1e1", "1m", "1,5", "99999999999" };
	struct error err;
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(taken); i++) {
		assert_int_equal(parse_seconds(taken[i].text, &ns, &err), 0);
		assert_int_equal(ns, taken[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(parse_seconds(refused[i], &ns, &err), -1);
}

static void test_a_range_may_be_open_at_one_end(UNUSED void **state)
{
	const char *refused[] = { "-", "1", "1-1", "-0", "1-2-3", "a-2" };
	uint64_t from_ns, to_ns;
	struct error err;

	assert_int_equal(parse_time_range("1.5-", &from_ns, &to_ns, &err), 0);
	assert_true(from_ns == 1500000000 && to_ns == 0);
	assert_int_equal(parse_time_range("-2", &from_ns, &to_ns, &err), 0);
	assert_true(from_ns == 0 && to_ns == 2000000000);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(parse_time_range(refused[i], &from_ns, &to_ns, &err), -1);
}

static void test_a_percent_sign_is_optional(UNUSED void **state)
{
	struct error err;
	double percent;

	assert_int_equal(parse_percent("2.5%", 100, &percent, &err), 0);
	assert_true(percent == 2.5);
	assert_int_equal(parse_percent("0", 100, &percent, &err), 0);
	assert_int_equal(parse_percent("100.1", 100, &percent, &err), -1);
	assert_int_equal(parse_percent("5%%", 100, &percent, &err), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_counts_keep_to_their_range),
		cmocka_unit_test(test_ids_are_listed_once),
		cmocka_unit_test(test_seconds_are_exact_in_nanoseconds),
		cmocka_unit_test(test_a_range_may_be_open_at_one_end),
		cmocka_unit_test(test_a_percent_sign_is_optional),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
