#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "capture/live/kernel_version.h"

#define SMP "#1 SMP PREEMPT_DYNAMIC "

static void distributions_give_their_patch_level(void **state UNUSED)
{
	static const struct {
		struct kernel_names names;
		const char *version;
	} cases[] = {
		{ { "6.1.0-9-amd64", SMP "Debian 6.1.27-1 (2023-05-08)", NULL }, "6.1.27" },
		{ { "6.1.0-10-amd64", SMP "Debian 6.1.38-1 (2023-07-14)", NULL }, "6.1.38" },
		{ { "6.1.0-0.deb11.7-amd64", SMP "Debian 6.1.20-2~bpo11+1 (2023-04-23)", NULL },
		  "6.1.20" },
		{ { "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)",
		    NULL },
		  "6.1.63" },
		{ { "6.3.0-kali1-amd64", SMP "Debian 6.3.7-1kali1 (2023-06-29)", NULL }, "6.3.7" },
		{ { "6.1.0-1036-oem", "#36-Ubuntu SMP PREEMPT_DYNAMIC Mon Mar 11 17:32:20 UTC 2024",
		    "Ubuntu 6.1.0-1036.36-oem 6.1.73" },
		  "6.1.73" },
		{ { "6.2.0-26-generic", "#26~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC Thu Jul 13 2023",
		    "Ubuntu 6.2.0-26.26~22.04.1-generic 6.2.13" },
		  "6.2.13" },
		{ { "6.1.27-43.48.amzn2023.x86_64", SMP "Tue May  2 04:53:36 UTC 2023", NULL },
		  "6.1.27" },
		{ { "6.2.16-3-pve", SMP "PVE 6.2.16-3 (2023-06-17T05:58Z)", NULL }, "6.2.16" },
		{ { "6.3.9-arch1-1", SMP "Wed, 21 Jun 2023 20:46:20 +0000", NULL }, "6.3.9" },
		{ { "6.12.12+bpo-amd64", SMP "Debian 6.12.12-1~bpo12+1 (2025-02-23)", NULL },
		  "6.12.12" },

		/* These do not tell. */
		{ { "6.1.0-1036-oem", "#36-Ubuntu SMP PREEMPT_DYNAMIC", NULL }, "6.1.0" },
		{ { "6.1.0-rc8+", SMP "built with 16.1.99 and 6.12.99", NULL }, "6.1.0" },
		{ { "6.3-custom.12", "", NULL }, "6.3.0" },
		{ { "", "", "" }, "0.0.0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_version version = kernel_version_parse(&cases[i].names);
		AUTO_FREE char *text =
			xasprintf("%u.%u.%u", version.major, version.minor, version.patch);

		assert_string_equal(text, cases[i].version);
	}
}

static void each_boundary_is_judged(void **state UNUSED)
{
	static const struct {
		struct kernel_version version;
		enum kernel_fitness fitness;
	} cases[] = {
		{ { 0, 0, 0 }, KERNEL_TOO_OLD },       { { 5, 15, 170 }, KERNEL_TOO_OLD },
		{ { 6, 0, 19 }, KERNEL_TOO_OLD },      { { 6, 1, 0 }, KERNEL_CAN_DEADLOCK },
		{ { 6, 1, 35 }, KERNEL_CAN_DEADLOCK }, { { 6, 1, 36 }, KERNEL_FIT },
		{ { 6, 2, 0 }, KERNEL_CAN_DEADLOCK },  { { 6, 2, 99 }, KERNEL_CAN_DEADLOCK },
		{ { 6, 3, 0 }, KERNEL_CAN_DEADLOCK },  { { 6, 3, 9 }, KERNEL_CAN_DEADLOCK },
		{ { 6, 3, 10 }, KERNEL_FIT },	       { { 6, 4, 0 }, KERNEL_FIT },
		{ { 7, 0, 0 }, KERNEL_FIT },	       { { 7, 2, 0 }, KERNEL_FIT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(kernel_version_fitness(cases[i].version), cases[i].fitness);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(distributions_give_their_patch_level),
		cmocka_unit_test(each_boundary_is_judged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
