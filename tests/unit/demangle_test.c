#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "binary/demangle.h"

static void gives_the_programmers_names(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "parse.cold", "parse.cold" },
		{ "parse.llvm.8812.cold", "parse.cold" },
		{ "_Zgarbage", "_Zgarbage" },
		{ "_ZN4shop4TillIlLi3EE5serveEPVi", "shop::Till<long, 3>::serve" },
		{ "_ZNK4shop6RefuseIlEclEl.cold", "shop::Refuse<long>::operator().cold" },
		{ "_Z3maxIiET_S0_S0_.isra.0", "max<int>.isra.0" },
		{ "_Znwm@@GLIBCXX_3.4", "operator new" },
		{ "_ZL4stepv.__uniq.1234", "step" },
		{ "_ZN3hot4main17h0123456789abcdefE.llvm.77", "hot::main" },
		{ "_ZN42_$LT$hot..Wheel$u20$as$u20$hot..Turner$GT$4turn17h0123456789abcdefE",
		  "<hot::Wheel as hot::Turner>::turn" },
		{ "_RNvNtCs1234_3hot4mill5drive", "hot::mill::drive" },
		{ "_RNvNtCs1234_3hot4mill5drive.cold", "hot::mill::drive.cold" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = demangle(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

/* Each template argument is a pair of the one before it, so the whole doubles with each. */
static void leaves_a_name_that_would_be_huge(void **state UNUSED)
{
	AUTO_FREE char *mangled = xstrdup("_Z1fI1AIiiE");

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++) {
		AUTO_FREE char *before = mangled;

		mangled = xasprintf("%sS0_IS%c_S%c_E%s", before, *id, *id, id[1] ? "" : "Evv");
	}

	AUTO_FREE char *name = demangle(mangled);
	assert_string_equal(name, mangled);
}

static void survives_deep_nesting(void **state UNUSED)
{
	enum {
		DEPTH = 16000
	};
	AUTO_FREE char *pointers = xcalloc(DEPTH + 1, 1);
	AUTO_FREE char *mangled = xasprintf("_Z1fI%siEvv", (char *)memset(pointers, 'P', DEPTH));
	AUTO_FREE char *name = demangle(mangled);

	assert_string_equal(name, mangled);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_the_programmers_names),
		cmocka_unit_test(leaves_a_name_that_would_be_huge),
		cmocka_unit_test(survives_deep_nesting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
