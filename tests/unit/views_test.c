#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "base/clock.h"
#include "tests/support/profile_fixture.h"

static const char program[] = "app;main;parse@p.c:3;^peek@p.h:9 count=6 time=10\n"
			      "app;main;parse@p.c:4;libc`memcpy count=3 time=5\n"
			      "io,1;run;libc`read;kernel`sys_read tid=101 cpu=1 time=30\n";

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no '%s' in:\n%s", part, text);
}

static void check_csv(const struct profile *profile, view_fn *view, struct view_options options,
		      const char *expected)
{
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = fixture_view(selection, view, &options);
	AUTO_FREE char *csv = fixture_render(report, output_csv);

	assert_string_equal(csv, expected);
}

static void filters_keep_the_right_samples(void **state UNUSED)
{
	const struct {
		struct filter filter;
		uint64_t samples;
	} cases[] = {
		{ { .comms = "app" }, 9 },
		{ { .comms = "io,1" }, 1 },
		{ { .comms = "other, app" }, 9 },
		{ { .tids = "101,7" }, 1 },
		{ { .objects = "libc" }, 3 },
		{ { .objects = "/bin/libc,kernel" }, 4 },
		{ { .focus = "^parse$" }, 9 },
		{ { .focus = "peek|read" }, 7 },
		{ { .focus = "main", .ignore = "peek" }, 3 },
		{ { .from_ns = 10 * NS_PER_MS }, 7 },
		{ { .to_ns = 10 * NS_PER_MS }, 3 },
		{ { .comms = "app", .tids = "101" }, 0 },
	};
	AUTO(profile) *profile = fixture_profile(program);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(selection) *selection = fixture_select(profile, &cases[i].filter);

		assert_int_equal(selection->total.samples, cases[i].samples);
	}
}

static void events_are_picked_by_name(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile(
		"t;f event=off-cpu\nt;f event=cycles:u\nt;f event=cpu_core/instructions/");
	AUTO(selection) *first = fixture_select(profile, NULL);
	AUTO(selection) *named =
		fixture_select(profile, &(struct filter){ .event = "instructions" });
	AUTO(selection) *blocked = fixture_select(profile, &(struct filter){ .event = "off-cpu" });
	struct selection *none;
	struct error err;

	assert_int_equal(first->event, 1);
	assert_int_equal(named->event, 2);
	assert_null(blocked->off_cpu);
	assert_int_equal(selection_new(profile, &(struct filter){ .event = "cycle" }, &none, &err),
			 -1);
	assert_has(err.message, "off-cpu, cycles:u, cpu_core/instructions/");
	assert_int_equal(filter_check(&(struct filter){ .ignore = "(" }, &err), -1);
	assert_int_equal(filter_check(&(struct filter){ .tids = "1,x" }, &err), -1);
}

static void shares_weigh_by_period(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile("t;f;f;g count=9 period=25\nt;f period=75");

	check_csv(
		profile, view_functions, (struct view_options){ 0 },
		"function,object,self,total,self_percent,total_percent,self_period,total_period\r\n"
		"f,app,1,10,75,100,75,100\r\n"
		"g,app,9,9,25,25,25,25\r\n");
}

static struct report *summary_of(const char *description)
{
	AUTO(profile) *profile = fixture_profile(description);
	AUTO(selection) *selection = fixture_select(profile, NULL);
	struct report *report = report_new();

	view_summary(selection, report);
	return report;
}

static void summary_claims_only_what_is_known(void **state UNUSED)
{
	AUTO(report) *unchecked = summary_of("t;f end=2\nk;kernel`f end=1\nt;g end=6");
	AUTO(report) *nearly = summary_of("t;f count=99999\nt;f end=3");

	assert_int_equal(fixture_field(unchecked, "complete_stacks").kind, CELL_NULL);
	assert_int_equal(fixture_field(nearly, "complete_stacks").count, 99999);
	assert_string_equal(nearly->headlines[0],
			    "1.00 s, 100,000 samples of cpu-clock, 99.9% complete stacks, 0 lost");
	assert_string_equal(nearly->headlines[1], "Cut stacks: <0.1% too deep");
}

static void blocked_time_stays_apart(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile(
		"t;main;work period=7000\nt;main;nap;kernel`schedule period=3000 event=off-cpu");
	AUTO(selection) *selection = fixture_select(profile, NULL);
	view_fn *const views[] = { view_functions, view_tree, view_sorted, view_callers };

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		AUTO(report) *report = fixture_view(selection, views[i],
						    &(struct view_options){ .subject = "main" });
		AUTO_FREE char *cpu = fixture_render(report, output_csv);

		assert_null(strstr(cpu, "nap"));
		assert_null(strstr(cpu, "schedule"));
		assert_non_null(fixture_table(report, "off_cpu_rows")->rows);
	}

	AUTO(report) *report = fixture_view(selection, view_functions, NULL);
	view_summary(selection, report);
	assert_string_equal(fixture_cell(fixture_table(report, "off_cpu_rows"), 0, "function").text,
			    "nap");
	assert_float_equal(fixture_field(report, "off_cpu_percent").number, 30, 1e-9);
	assert_float_equal(
		fixture_cell(fixture_table(report, "threads"), 0, "off_cpu_percent").number, 30,
		1e-9);
}

static void a_counter_does_not_tell_cpu_time(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile(
		"t;main;work count=9 event=cycles\nt;main;nap period=3000 event=off-cpu");

	profile->events[0].frequency_hz = 999;

	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = fixture_view(selection, view_functions, NULL);
	const struct table *threads = fixture_table(report, "threads");
	view_summary(selection, report);
	assert_int_equal(fixture_field(report, "off_cpu_ns").count, 3000);
	assert_int_equal(fixture_field(report, "off_cpu_percent").kind, CELL_NULL);
	assert_int_equal(fixture_cell(threads, 0, "off_cpu_percent").kind, CELL_NULL);
	assert_int_equal(fixture_cell(threads, 0, "cpu_ns").kind, CELL_NULL);
}

static void top_keeps_the_heaviest_part_of_a_tree(void **state UNUSED)
{
	AUTO(profile) *profile =
		fixture_profile("t;main;a;x count=4\nt;main;a;y\nt;main;b count=3");
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report =
		fixture_view(selection, view_tree, &(struct view_options){ .top = 4 });
	AUTO_FREE char *text = fixture_text(report, 80);

	assert_string_equal(text, "Call tree\n"
				  " Total   Self  Function  Object\n"
				  "100.0%         main      app\n"
				  " 62.5%         |-a       app\n"
				  " 50.0%  50.0%  | `-x     app\n"
				  " 37.5%  37.5%  `-b       app\n"
				  ".. 1 more row (--top N, --percent-limit P)\n");
}

static void long_chains_and_recursion_are_summed_up(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile("");
	char line[512], *at = stpcpy(line, "t;_start;__libc_start_main;main");

	for (int depth = 0; depth < 50; depth++)
		at += sprintf(at, ";f%d", depth);
	stpcpy(at, ";leaf;leaf;leaf");
	fixture_add_sample(profile, line);

	AUTO(selection) *selection = fixture_select(profile, NULL);
	struct view_options options = { .is_for_people = true, .percent_limit = -1 };
	AUTO(report) *tree = fixture_view(selection, view_tree, &options);
	AUTO(report) *functions = fixture_view(selection, view_functions, &options);
	AUTO_FREE char *tree_text = fixture_text(tree, 80);
	AUTO_FREE char *functions_text = fixture_text(functions, 80);
	assert_int_equal(arrlenu(fixture_table(tree, "rows")->rows), 6);
	assert_has(tree_text, "(49 more calls)");
	assert_has(functions_text, "100.0%  leaf (recursive) <- f49 <- f48");
	assert_has(functions_text, " more) <- main\n");
}

static void callers_finds_short_names(void **state UNUSED)
{
	AUTO(profile) *profile =
		fixture_profile("t;main;ns::get<int>;leaf count=3\nt;ns::get<long>\nt;forget");
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = report_new();
	struct error err;

	check_csv(profile, view_callers, (struct view_options){ .subject = "get" },
		  "depth,function,object,inlined,total,total_percent\r\n"
		  "0,ns::get<int>,app,false,3,60\r\n"
		  "1,main,app,false,3,60\r\n"
		  "0,ns::get<long>,app,false,1,20\r\n");
	assert_int_equal(
		view_callers(selection, &(struct view_options){ .subject = "forg" }, report, &err),
		-1);
	assert_has(err.message, "it has forget");
}

static void groups_flat_and_nested(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile(program);

	check_csv(profile, view_sorted, (struct view_options){ .sort_keys = "file,srcline,cpu" },
		  "file,line,cpu,samples,period,percent\r\n"
		  "p.h,9,0,6,6000,60\r\n"
		  ",,0,3,3000,30\r\n"
		  ",,1,1,1000,10\r\n");
	check_csv(profile, view_sorted,
		  (struct view_options){
			  .sort_keys = "tid,object", .hierarchy = true, .percent_limit = 30 },
		  "depth,tid,object,samples,period,percent\r\n"
		  "0,100,,9,9000,90\r\n"
		  "1,100,app,6,6000,60\r\n"
		  "1,100,libc,3,3000,30\r\n");
}

static void add_access(struct profile *profile, uint32_t type, uint32_t offset, const char *field,
		       const char *variable)
{
	struct access access = { .type = type, .offset = offset };

	access.field = profile_add_string(profile, field);
	access.variable = profile_add_string(profile, variable);
	fixture_add_sample(profile, "t;f")->access = arrlenu(profile->accesses);
	arrput(profile->accesses, access);
}

static void groups_by_data(void **state UNUSED)
{
	static const char *const types[][2] = { { "struct account", "a.c:1" },
						{ "long", "" },
						{ "struct node", "src/a.c:5" },
						{ "struct node", "b.c:7" } };
	AUTO(profile) *profile = fixture_profile("");

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct data_type type = { .name = profile_add_string(profile, types[i][0]) };

		type.declared_at = profile_add_string(profile, types[i][1]);
		arrput(profile->data_types, type);
	}
	add_access(profile, 0, 80, "stats.balance", NULL);
	add_access(profile, 1, 0, NULL, "hits");
	add_access(profile, 1, 0, NULL, "misses");
	add_access(profile, 2, 0, "next", NULL);
	add_access(profile, 3, 0, "next", NULL);

	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = fixture_view(
		selection, view_sorted,
		&(struct view_options){ .sort_keys = "type,cacheline,typeoff", .hierarchy = true });
	AUTO_FREE char *text = fixture_text(report, 80);
	assert_int_equal(arrlenu(fixture_table(report, "rows")->rows), 4 + 5 + 5);
	assert_has(text, "40.0%        2  long\n");
	assert_has(text, "long in hits\n");
	assert_has(text, "struct account line 1\n");
	assert_has(text, "struct account +80 (stats.balance)\n");
	assert_has(text, "struct node [a.c:5] +0 (next)\n");
}

static void types_average_the_latencies_that_are_known(void **state UNUSED)
{
	static const uint32_t latencies[] = { 100, 0, 300 };
	AUTO(profile) *profile = fixture_profile("");

	arrput(profile->data_types,
	       ((struct data_type){ .name = profile_add_string(profile, "long") }));
	for (size_t i = 0; i < ARRAY_SIZE(latencies); i++) {
		add_access(profile, 0, 0, NULL, "hits");
		arrlast(profile->samples).latency = latencies[i];
	}
	add_access(profile, NO_ID, 0, NULL, NULL);
	arrlast(profile->accesses).outcome = DATA_NONE;

	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = fixture_view(selection, view_types, NULL);
	const struct table *rows = fixture_table(report, "rows");
	assert_int_equal(fixture_field(report, "memory_samples").count, 3);
	assert_int_equal(arrlenu(rows->rows), 1);
	assert_float_equal(fixture_cell(rows, 0, "latency").number, 200, 0);
}

static void samples_come_in_time_order(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile("t;f;^g time=1500\nt;f time=2 cpu=3 end=3");
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(report) *report = fixture_view(selection, view_samples, NULL);
	AUTO_FREE char *text = fixture_text(report, 80);

	assert_string_equal(text, "t     100 [003]     0.002000:       1000 cpu-clock:\n"
				  "\t              10 f (/bin/app)\n"
				  "\t               0 [incomplete] ([unknown])\n\n"
				  "t     100 [000]     1.500000:       1000 cpu-clock:\n"
				  "\t              20 g (inlined)\n"
				  "\t              20 f (/bin/app)\n\n");
}

static void every_view_takes_an_empty_profile(void **state UNUSED)
{
	view_fn *const views[] = { view_functions, view_tree, view_sorted, view_samples,
				   view_info };
	AUTO(profile) *profile = fixture_profile("");
	AUTO(selection) *selection =
		fixture_select(profile, &(struct filter){ .focus = "f", .comms = "c" });
	AUTO_FREE char *folded = fixture_export(selection, output_folded);

	assert_string_equal(folded, "");
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		AUTO(report) *report = fixture_view(selection, views[i], NULL);

		view_summary(selection, report);
		AUTO_FREE char *json = fixture_render(report, output_json);
		assert_has(json, "\"samples\": 0,");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(filters_keep_the_right_samples),
		cmocka_unit_test(events_are_picked_by_name),
		cmocka_unit_test(shares_weigh_by_period),
		cmocka_unit_test(summary_claims_only_what_is_known),
		cmocka_unit_test(blocked_time_stays_apart),
		cmocka_unit_test(a_counter_does_not_tell_cpu_time),
		cmocka_unit_test(top_keeps_the_heaviest_part_of_a_tree),
		cmocka_unit_test(long_chains_and_recursion_are_summed_up),
		cmocka_unit_test(callers_finds_short_names),
		cmocka_unit_test(groups_flat_and_nested),
		cmocka_unit_test(groups_by_data),
		cmocka_unit_test(types_average_the_latencies_that_are_known),
		cmocka_unit_test(samples_come_in_time_order),
		cmocka_unit_test(every_view_takes_an_empty_profile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
