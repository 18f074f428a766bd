#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "capture/event_spec.h"
#include "capture/pmu_event.h"

#define PMU "tests/unit/pmu" /* laid out as in sysfs */

static void names_go_both_ways(UNUSED void **state)
{
	static const struct {
		const char *text, *name;
		uint32_t type, flags;
		uint64_t config;
	} cases[] = {
		{ "cpu-cycles:u", "cycles:u", PERF_TYPE_HARDWARE, 0, 0 },
		{ "branch-misses:kpp", "branch-misses:kpp", PERF_TYPE_HARDWARE, EVENT_PRECISE, 5 },
		{ "cycles:Pu", "cycles:uppp", PERF_TYPE_HARDWARE, EVENT_PRECISE, 0 },
		{ "software//", "cpu-clock", PERF_TYPE_SOFTWARE, EVENT_COUNTS_NS, 0 },
		{ "task-clock", "task-clock", PERF_TYPE_SOFTWARE, EVENT_COUNTS_NS, 1 },
		{ "faults", "page-faults", PERF_TYPE_SOFTWARE, EVENT_PRECISE, 2 },
		{ "cs:uk", "context-switches", PERF_TYPE_SOFTWARE, 0, 3 },
		{ "l1-d-load-misses", "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0, 0x10000 },
		{ "LLC-stores", "LLC-stores", PERF_TYPE_HW_CACHE, 0, 0x102 },
		{ "r1A8:u", "r1a8:u", PERF_TYPE_RAW, 0, 0x1a8 },
		{ "software/config=0/u", "cpu-clock:u", PERF_TYPE_SOFTWARE, EVENT_COUNTS_NS, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct perf_event_attr attr = { 0 };
		struct error err;

		assert_int_equal(event_spec_parse(cases[i].text, &attr, &err), 0);
		assert_int_equal(attr.type, cases[i].type);
		assert_int_equal(attr.config, cases[i].config);
		assert_int_equal(event_spec_flags(&attr), cases[i].flags);

		AUTO_FREE char *name = event_spec_name(&attr);
		assert_string_equal(name, cases[i].name);
	}
}

static void errors_quote_the_event(UNUSED void **state)
{
	static const char *const bad[] = {
		"",
		"cycle",
		"r",
		"r12345678901234567",
		"cycles:x",
		"cycles:pppp",
		"LLC-",
		"cpu/x",
		"no-such-pmu/a=1/",
		"software/config=/",
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		AUTO_FREE char *quoted = xasprintf("'%s'", bad[i]);
		struct perf_event_attr attr = { 0 };
		struct error err;

		assert_int_equal(event_spec_parse(bad[i], &attr, &err), -1);
		assert_non_null(strstr(err.message, quoted));
	}
}

static void terms_go_where_the_pmu_says(UNUSED void **state)
{
	struct perf_event_attr attr = { 0 };
	struct error err;

	assert_int_equal(pmu_event_parse(PMU, "event=0x1c2,umask=3,edge", &attr, &err), 0);
	assert_int_equal(attr.type, 4);
	assert_int_equal(attr.config, 0x1000403c2);

	assert_int_equal(pmu_event_parse(PMU, "mem-loads,ldlat=64", &attr, &err), 0);
	assert_int_equal(attr.config, 0x1cd);
	assert_int_equal(attr.config1, 64);

	assert_int_equal(pmu_event_parse(PMU, "umask=0x100", &attr, &err), -1);
	assert_int_equal(pmu_event_parse(PMU, "colour=1", &attr, &err), -1);
}

static void ibs_needs_no_terms_and_is_always_precise(UNUSED void **state)
{
	struct perf_event_attr attr = { 0 };
	struct error err;

	assert_int_equal(pmu_event_parse("tests/unit/ibs_op", "", &attr, &err), 0);
	assert_int_equal(attr.type, 11);
	assert_int_equal(event_spec_flags(&attr), EVENT_PRECISE);

	AUTO_FREE char *name = event_spec_name_as_asked("ibs_op//", &attr);
	assert_string_equal(name, "ibs_op//p");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_go_both_ways),
		cmocka_unit_test(errors_quote_the_event),
		cmocka_unit_test(terms_go_where_the_pmu_says),
		cmocka_unit_test(ibs_needs_no_terms_and_is_always_precise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
