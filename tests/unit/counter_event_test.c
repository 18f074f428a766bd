/*
 * Fitting precise events, against models of what Linux 6.1 and 6.12 accept: kernel/events/core.c
 * and arch/x86/events/amd/ibs.c. No such CPU is needed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "capture/events/counter_event.h"

static bool refuse(int cause)
{
	errno = cause;
	return false;
}

static bool counts_imprecisely(const struct perf_event_attr *attr)
{
	return !attr->precise_ip || refuse(EOPNOTSUPP);
}

/* Precise cycles are handed to IBS, which has two levels and cannot leave a mode out. */
static bool amd(const struct perf_event_attr *attr)
{
	if (attr->precise_ip > 2)
		return refuse(EOPNOTSUPP);
	return !attr->precise_ip ||
	       !(attr->exclude_user || attr->exclude_kernel || attr->exclude_hv) || refuse(EINVAL);
}

static bool amd_task_on_linux_6_1(const struct perf_event_attr *attr)
{
	return amd(attr) && (!attr->precise_ip || refuse(EINVAL));
}

static bool amd_without_privileges(const struct perf_event_attr *attr)
{
	return attr->exclude_kernel ? amd(attr) : refuse(EACCES);
}

static bool forbidden(const struct perf_event_attr *attr UNUSED)
{
	return refuse(EACCES);
}

/* The event's name, or else the error. To be freed. */
static char *outcome_of(const char *spec, enum capture_method method, struct event_probes probes,
			struct perf_event_attr *attr)
{
	AUTO_CAPTURE_INFO struct capture_info info = { .method = method };
	struct event_plan plan = { .config = &(struct record_config){ 0 }, .info = &info };
	struct error err;

	if (counter_event_plan_with(&plan, spec, &probes, &err) < 0)
		return xstrdup(err.message);
	*attr = plan.attrs[0];
	event_plan_clear(&plan);
	return xstrdup(info.events[0].name);
}

static void the_highest_precision_is_what_the_machine_takes(void **state UNUSED)
{
	static const struct {
		const char *spec, *name;
		struct event_probes probes;
	} cases[] = {
		{ "cycles:P", "cycles:pp", { amd, amd } },
		{ "cycles:uP", "cycles:u", { amd, amd } },
		{ "cycles:P", "cycles", { amd_task_on_linux_6_1, amd } },
		{ "cycles:P", "cycles:u", { amd_without_privileges, forbidden } },
		{ "cycles:P", "cycles", { counts_imprecisely, counts_imprecisely } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct perf_event_attr attr;
		AUTO_FREE char *name =
			outcome_of(cases[i].spec, METHOD_BPF, cases[i].probes, &attr);

		assert_string_equal(name, cases[i].name);
	}
}

static void a_refusal_names_its_cause(void **state UNUSED)
{
	static const struct {
		const char *spec, *cause;
		struct event_probes probes;
	} cases[] = {
		{ "cycles:ppp", "use P for p", { amd, amd } },
		{ "cycles:up", "leave out u and k", { amd, amd } },
		{ "cycles:p", "only on whole CPUs", { amd_task_on_linux_6_1, amd } },
		{ "cycles:p", "forbid", { amd_without_privileges, forbidden } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct perf_event_attr attr;
		AUTO_FREE char *error =
			outcome_of(cases[i].spec, METHOD_BPF, cases[i].probes, &attr);

		if (!strstr(error, cases[i].cause))
			fail_msg("%s: %s", cases[i].spec, error);
	}
}

static void only_a_precise_event_collects_a_call_chain_for_bpf(void **state UNUSED)
{
	struct perf_event_attr attr = { 0 };

	free(outcome_of("cycles:P", METHOD_BPF, (struct event_probes){ amd, amd }, &attr));
	assert_true(attr.sample_type & PERF_SAMPLE_CALLCHAIN);
	assert_false(attr.exclude_callchain_user || attr.exclude_callchain_kernel);

	free(outcome_of("cycles:uP", METHOD_BPF, (struct event_probes){ amd, amd }, &attr));
	assert_false(attr.sample_type & PERF_SAMPLE_CALLCHAIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_highest_precision_is_what_the_machine_takes),
		cmocka_unit_test(a_refusal_names_its_cause),
		cmocka_unit_test(only_a_precise_event_collects_a_call_chain_for_bpf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
