/* A short run of `make check-emulator`: emulated traces against single-stepping, on real programs.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/support/stepping_check.h"

enum {
	POINTS = 100,
	MEAN_GAP_US = 2000,
	MIN_MEAN_RECORDS = 8,
};

static void check(char *const *argv)
{
	struct stepping_config config = {
		.argv = argv, .points = POINTS, .mean_gap_us = MEAN_GAP_US, .seed = 1
	};
	struct stepping_totals totals;

	assert_true(stepping_check(&config, &totals));
	assert_true(totals.records >= (uint64_t)POINTS * MIN_MEAN_RECORDS);
	assert_int_equal(totals.identical_records, totals.records);
	assert_int_equal(totals.wrong_registers, 0);
}

static void traces_of_sqlite_are_what_runs(void **state UNUSED)
{
	check((char *[]){ "sqlite3", ":memory:", "-init", "tests/workloads/queries.sql", ".quit",
			  NULL });
}

static void traces_of_python_are_what_runs(void **state UNUSED)
{
	check((char *[]){ "/usr/bin/python3", "tests/workloads/script.py", NULL });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(traces_of_sqlite_are_what_runs),
		cmocka_unit_test(traces_of_python_are_what_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
