#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/diff/line_map.h"
#include "base/array.h"

static void map_hashes(struct line_map *map, const uint32_t *old, const uint32_t *new)
{
	struct line_hashes files[] = { { old, arrlenu(old) }, { new, arrlenu(new) } };
	struct error err;

	assert_int_equal(line_map_init(map, files, &err), 0);
}

/* Each letter is a line. */
static void map_letters(struct line_map *map, const char *old, const char *new)
{
	AUTO_ARRAY uint32_t *old_hashes = NULL;
	AUTO_ARRAY uint32_t *new_hashes = NULL;

	for (; *old; old++)
		arrput(old_hashes, *old);
	for (; *new; new ++)
		arrput(new_hashes, *new);
	map_hashes(map, old_hashes, new_hashes);
}

static void a_replaced_line_shares_an_edit_with_its_successor(UNUSED void **state)
{
	AUTO_LINE_MAP struct line_map map = { 0 };

	map_letters(&map, "abcd", "XabYZd");
	assert_memory_equal(map.partners[0], ((uint32_t[]){ 1, 2, NO_ID, 5 }),
			    4 * sizeof(uint32_t));
	assert_int_equal(map.edits[0][2], map.edits[1][3]);
	assert_int_equal(map.edits[0][2], map.edits[1][4]);
	assert_int_not_equal(map.edits[0][2], map.edits[1][0]);
}

static void a_moved_function_keeps_its_lines(UNUSED void **state)
{
	AUTO_LINE_MAP struct line_map map = { 0 };

	map_letters(&map, "f{a}g{bcd}", "g{bcd}f{a}");
	for (uint32_t line = 0; line < 3; line++)
		assert_int_equal(map.partners[0][line], line + 6);
	assert_int_equal(map.partners[0][7], 3);
}

static void random_edits_leave_the_other_lines_mapped(UNUSED void **state)
{
	unsigned short seed[3] = { 5 };

	for (int trial = 0; trial < 100; trial++) {
		AUTO_ARRAY uint32_t *old = NULL;
		AUTO_ARRAY uint32_t *new = NULL;
		AUTO_LINE_MAP struct line_map map = { 0 };
		uint32_t expected[200];

		for (uint32_t line = 0; line < ARRAY_SIZE(expected); line++) {
			arrput(old, line);
			while (erand48(seed) < 0.1)
				arrput(new, 1000 + line);
			expected[line] = erand48(seed) < 0.1 ? NO_ID : arrlenu(new);
			if (expected[line] != NO_ID)
				arrput(new, line);
		}
		map_hashes(&map, old, new);
		assert_memory_equal(map.partners[0], expected, sizeof(expected));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_replaced_line_shares_an_edit_with_its_successor),
		cmocka_unit_test(a_moved_function_keeps_its_lines),
		cmocka_unit_test(random_edits_leave_the_other_lines_mapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
