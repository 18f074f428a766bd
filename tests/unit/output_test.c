#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "output/shorten.h"
#include "tests/support/profile_fixture.h"

static void names_lose_what_tells_least(void **state UNUSED)
{
	static const char vector[] =
		"std::vector<std::pair<int, long>, std::allocator<int> >::push_back";
	static const struct {
		const char *name;
		size_t width;
		const char *expected;
	} cases[] = {
		{ vector, 80, vector },
		{ vector, 60, "std::vector<std::pair<…>, std::allocator<…> >::push_back" },
		{ vector, 30, "std::vector<…>::push_back" },
		{ vector, 23, "…::vector<…>::push_back" },
		{ "std::mersenne_twister_engine<int>::next", 20, "mersenne_twis…::next" },
		{ vector, 7, "pus…ack" },
		{ "box<long long>::operator<< <char const*>", 24, "box<…>::operator<< <…>" },
		{ "<alloc::vec::Vec<T, A> as Drop>::drop", 35,
		  "<alloc::vec::Vec<…> as Drop>::drop" },
		{ "/usr/include/bits/stl_tree.h:12", 22, "…/bits/stl_tree.h:12" },
		{ "計算する関数です", 10, "計算…です" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = shorten_name(cases[i].name, cases[i].width, "…");

		assert_string_equal(name, cases[i].expected);
	}
	assert_int_equal(text_width("e\xcc\x81計"), 3);
}

static void any_name_fits_any_width(void **state UNUSED)
{
	static const char *const pieces[] = { "<",  ">", "::", "/",  "operator",
					      "->", "a", "é",  "計", " " };
	unsigned seed = 1;

	for (int round = 0; round < 5000; round++) {
		char name[256] = "", *at = name;
		size_t width = rand_r(&seed) % 30;

		for (int count = rand_r(&seed) % 25; count; count--)
			at = stpcpy(at, pieces[rand_r(&seed) % ARRAY_SIZE(pieces)]);
		AUTO_FREE char *shortened = shorten_name(name, width, round % 2 ? "…" : "..");
		assert_true(text_width(shortened) <= width);
	}
}

static void deep_trees_and_long_names_fit_the_line(void **state UNUSED)
{
	view_fn *const views[] = { view_functions, view_tree, view_sorted };
	AUTO(profile) *profile = fixture_profile("");
	char line[8192], *at = stpcpy(line, "t");

	for (int depth = 0; depth < 60; depth++) {
		at += sprintf(at, ";library_with_a_long_name.so`名前::space<%040d>::level_%d", 0,
			      depth);
		stpcpy(at, ";leaf");
		fixture_add_sample(profile, line);
	}

	AUTO(selection) *selection = fixture_select(profile, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(views) * 2; i++) {
		size_t width = i % 2 ? 60 : 80;
		AUTO(report) *report =
			fixture_view(selection, views[i / 2],
				     &(struct view_options){ .is_for_people = true, .top = 200 });
		AUTO_FREE char *text = fixture_text(report, width);

		assert_non_null(strstr(text, "leaf"));
		assert_null(strstr(text, " \n"));
		for (char *rest = text; rest;)
			assert_true(text_width(strsep(&rest, "\n")) <= width);
	}
}

static struct report *report_of(const struct cell *cells, size_t count)
{
	static const struct column columns[] = { { "value", "Value", 0 },
						 { NULL, "For people", 0 } };
	struct report *report = report_new();
	struct table *table =
		report_add_table(report, "rows", "Rows", columns, ARRAY_SIZE(columns));

	for (size_t i = 0; i < count; i++)
		table_add_row(table, (struct cell[]){ cells[i], NULL_CELL });
	return report;
}

static void csv_cells_stay_text(void **state UNUSED)
{
	const struct cell cells[] = {
		text_cell("=1+1"), text_cell(" @x"),  text_cell("-a,\"b\""),
		text_cell("a;=b"), NUMBER_CELL(-1.5),
	};
	AUTO(report) *report = report_of(cells, ARRAY_SIZE(cells));
	AUTO_FREE char *csv = fixture_render(report, output_csv);

	assert_string_equal(csv,
			    "value\r\n'=1+1\r\n' @x\r\n\"'-a,\"\"b\"\"\"\r\n\"a;=b\"\r\n-1.5\r\n");
}

static void each_kind_of_cell_renders(void **state UNUSED)
{
	const struct cell cells[] = {
		text_cell("\"\033[2J"),
		ADDRESS_CELL(255),
		NUMBER_CELL(NAN),
		COUNT_CELL(UINT64_MAX),
		{ .kind = CELL_LIST, .list_size = 4, .list = (uint32_t[]){ 3, 4, 5, 9 } },
	};
	AUTO(report) *report = report_of(cells, ARRAY_SIZE(cells));
	AUTO_FREE char *json = fixture_render(report, output_json);
	AUTO_FREE char *text = fixture_text(report, 80);

	assert_string_equal(json, "{\n  \"rows\": [\n"
				  "    {\"value\":\"\\\"\\u001b[2J\"},\n"
				  "    {\"value\":\"0xff\"},\n"
				  "    {\"value\":null},\n"
				  "    {\"value\":18446744073709551615},\n"
				  "    {\"value\":[3,4,5,9]}\n"
				  "  ],\n  \"notes\": []\n}\n");
	assert_non_null(strstr(text, "3-5,9\n"));
	assert_null(strchr(text, '\033'));
	assert_null(strstr(text, "For people"));
}

static void no_name_adds_a_folded_frame(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile(
		"t;main;^f;kernel`sys count=2\nt;f end=3\nt;nap event=off-cpu period=2500000");

	profile->functions[fixture_function(profile, "main")].name =
		profile_add_string(profile, "<[u8; 4]>::eq");
	profile->threads[0].comm = profile_add_string(profile, "a;b\nc");

	AUTO(selection) *cpu = fixture_select(profile, NULL);
	AUTO_FREE char *samples = fixture_export(cpu, output_folded);
	AUTO_FREE char *blocked = fixture_export(cpu->off_cpu, output_folded);
	assert_string_equal(samples, "a:b?c;<[u8: 4]>::eq;f;sys_[k] 2\na:b?c;[incomplete];f 1\n");
	assert_string_equal(blocked, "a:b?c;nap 2500\n");
}

static void a_full_disk_is_reported(void **state UNUSED)
{
	report_writer *const renderers[] = { output_text, output_json, output_csv };
	selection_writer *const exporters[] = { output_folded, output_pprof };
	AUTO(profile) *profile = fixture_profile("t;main");
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = fixture_view(selection, view_functions, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(renderers) + ARRAY_SIZE(exporters); i++) {
		FILE *out = fopen("/dev/full", "w");
		struct error err;

		if (i < ARRAY_SIZE(renderers))
			assert_int_equal(renderers[i](report, out, &err), -1);
		else
			assert_int_equal(exporters[i - ARRAY_SIZE(renderers)](selection, out, &err),
					 -1);
		assert_non_null(strstr(err.message, strerror(ENOSPC)));
		fclose(out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_lose_what_tells_least),
		cmocka_unit_test(any_name_fits_any_width),
		cmocka_unit_test(deep_trees_and_long_names_fit_the_line),
		cmocka_unit_test(csv_cells_stay_text),
		cmocka_unit_test(each_kind_of_cell_renders),
		cmocka_unit_test(no_name_adds_a_folded_frame),
		cmocka_unit_test(a_full_disk_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
