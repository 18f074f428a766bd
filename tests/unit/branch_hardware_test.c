/*
 * The set-up of hardware branch records, against models of what Linux 6.12 accepts on each kind of
 * CPU: arch/x86/events/intel/lbr.c, amd/lbr.c and amd/brs.c. No such CPU is needed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/array.h"
#include "capture/events/branch_hardware.h"

enum {
	BRS_EVENT = 0xc4,
	BRS_DEPTH = 16,
};

static const struct record_config asked = { .branch_interval = 1 };
static const struct record_config by_default = { .branch_interval = DEFAULT_BRANCH_INTERVAL };

static const struct perf_event_attr cycles = {
	.type = PERF_TYPE_HARDWARE,
	.config = PERF_COUNT_HW_CPU_CYCLES,
	.freq = true,
	.sample_freq = DEFAULT_FREQUENCY_HZ,
	.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
	.exclude_kernel = true,
};

static uint64_t filter_of(const struct perf_event_attr *attr)
{
	assert_true(attr->sample_type & PERF_SAMPLE_BRANCH_STACK);
	/* Naming a level that the event excludes would need more privilege than the event does. */
	assert_int_equal(attr->branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL, 0);
	return attr->branch_sample_type;
}

static bool virtual_machine(const struct perf_event_attr *attr UNUSED)
{
	return false;
}

static bool intel_lbr(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && filter_of(attr) & PERF_SAMPLE_BRANCH_ANY;
}

static bool amd_lbr_v2(const struct perf_event_attr *attr)
{
	const uint64_t refused = PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX |
				 PERF_SAMPLE_BRANCH_NO_TX | PERF_SAMPLE_BRANCH_CALL_STACK |
				 PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;

	return intel_lbr(attr) && !(filter_of(attr) & refused);
}

static bool amd_brs(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_RAW && attr->config == BRS_EVENT && !attr->freq &&
	       attr->sample_period > BRS_DEPTH && filter_of(attr) == PERF_SAMPLE_BRANCH_ANY;
}

static void expect_none(const struct record_config *config, event_probe_fn *cpu,
			struct perf_event_attr event)
{
	struct perf_event_attr attr = event;

	assert_int_equal(branch_hardware_choose(config, cpu, &attr), BRANCH_HARDWARE_NONE);
	assert_memory_equal(&attr, &event, sizeof(attr));
}

static void expect_same_event(const struct record_config *config, event_probe_fn *cpu,
			      struct perf_event_attr event, uint64_t filter)
{
	struct perf_event_attr attr = event;

	assert_int_equal(branch_hardware_choose(config, cpu, &attr), BRANCH_HARDWARE_SAME_EVENT);
	event.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	event.branch_sample_type = filter;
	assert_memory_equal(&attr, &event, sizeof(attr));
}

/* Intel's event 0xc4 would be accepted too, so this also shows that BRS is tried last. */
static void lbr_keeps_the_event_and_saves_types_only_when_asked(void **state UNUSED)
{
	event_probe_fn *cpus[] = { intel_lbr, amd_lbr_v2 };

	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
		expect_same_event(&asked, cpus[i], cycles,
				  PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_TYPE_SAVE);
		expect_same_event(&by_default, cpus[i], cycles, PERF_SAMPLE_BRANCH_ANY);
	}
}

static void brs_gets_its_own_event_at_a_fixed_period(void **state UNUSED)
{
	struct record_config with_period = { .branch_interval = 1, .period = 5003 };
	struct perf_event_attr attr = cycles;

	assert_int_equal(branch_hardware_choose(&asked, amd_brs, &attr), BRANCH_HARDWARE_OWN_EVENT);
	assert_true(amd_brs(&attr) && attr.exclude_kernel);
	assert_int_equal(attr.sample_type, PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK);

	attr = cycles;
	assert_int_equal(branch_hardware_choose(&with_period, amd_brs, &attr),
			 BRANCH_HARDWARE_OWN_EVENT);
	assert_int_equal(attr.sample_period, 5003);
}

static void a_named_or_default_profile_never_loses_its_event(void **state UNUSED)
{
	struct record_config named = asked;
	struct perf_event_attr taken = { .type = PERF_TYPE_RAW,
					 .config = BRS_EVENT,
					 .sample_period = 5003 };

	arrput(named.events, "as in the attributes");
	expect_none(&by_default, amd_brs, cycles);
	expect_none(&named, amd_brs, cycles);
	expect_none(&named, intel_lbr, (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE });
	expect_same_event(&named, amd_brs, taken, PERF_SAMPLE_BRANCH_ANY);
	arrfree(named.events);
}

static void without_hardware_the_event_is_untouched(void **state UNUSED)
{
	expect_none(&asked, virtual_machine, cycles);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lbr_keeps_the_event_and_saves_types_only_when_asked),
		cmocka_unit_test(brs_gets_its_own_event_at_a_fixed_period),
		cmocka_unit_test(a_named_or_default_profile_never_loses_its_event),
		cmocka_unit_test(without_hardware_the_event_is_untouched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
