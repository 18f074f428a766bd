#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <time.h>

#include "binary/perf_map.h"
#include "tests/support/scratch_root.h"

#define MAP "tmp/perf-7.map"

static const char *name_at(struct perf_map *map, uint64_t addr)
{
	struct symbol symbol;

	return perf_map_find(map, addr, &symbol) ? symbol.name : "none";
}

static struct perf_map *map_in(const struct scratch_root *root, time_t earliest)
{
	AUTO(file_access) *access = file_access_at(root->path, NULL);

	return perf_map_new(&(struct perf_map_origin){ access, 7, getuid(), earliest });
}

static void parses_untidy_lines(void **state UNUSED)
{
	static const char text[] = "1000 100 old name\r\n"
				   "\n"
				   "2000 10\n"
				   "10000000000003000 10 too long\n"
				   "ffffffffffffff00 200 wraps\n"
				   "0x1040  0X1A\tJS:*newer a.js:1\n";
	AUTO(perf_map) *map = perf_map_new(NULL);

	assert_int_equal(perf_map_parse(map, text, strlen(text)), strlen(text));
	assert_string_equal(name_at(map, 0x103f), "old name");
	assert_string_equal(name_at(map, 0x1059), "JS:*newer a.js:1");
	assert_string_equal(name_at(map, 0x105a), "old name");
	assert_string_equal(name_at(map, 0x1100), "none");
	assert_string_equal(name_at(map, 0x2000), "none");
	assert_string_equal(name_at(map, 0x3000), "none");
	assert_string_equal(name_at(map, 0x10), "none");
}

static void follows_a_growing_file(void **state UNUSED)
{
	AUTO(scratch_root) *root = scratch_root_new();
	AUTO(perf_map) *map = map_in(root, 0);

	assert_string_equal(name_at(map, 0x10), "none");
	scratch_root_append(root, MAP, "10 8 first\n20 8 sec");
	perf_map_update(map);
	assert_string_equal(name_at(map, 0x10), "first");
	assert_string_equal(name_at(map, 0x20), "none");

	scratch_root_append(root, MAP, "ond\n10 8 recompiled");
	perf_map_close(map);
	assert_string_equal(name_at(map, 0x10), "recompiled");
	assert_string_equal(name_at(map, 0x20), "second");
}

static void passes_over_a_line_past_the_limit(void **state UNUSED)
{
	AUTO(scratch_root) *root = scratch_root_new();
	AUTO(perf_map) *map = map_in(root, 0);
	AUTO_FREE char *text = xasprintf("10 8 %*s20 8 tail\n30 8 next\n", (64 << 10) - 5, "x");

	scratch_root_append(root, MAP, text);
	assert_string_equal(name_at(map, 0x20), "none");
	assert_string_equal(name_at(map, 0x30), "next");
}

static void ignores_an_earlier_processs_file(void **state UNUSED)
{
	AUTO(scratch_root) *root = scratch_root_new();
	AUTO(perf_map) *map = map_in(root, time(NULL) + 3600);

	scratch_root_append(root, MAP, "10 8 stale\n");
	assert_string_equal(name_at(map, 0x10), "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_untidy_lines),
		cmocka_unit_test(follows_a_growing_file),
		cmocka_unit_test(passes_over_a_line_past_the_limit),
		cmocka_unit_test(ignores_an_earlier_processs_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
