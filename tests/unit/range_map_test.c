#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/range_map.h"

static void agrees_with_painting_an_array(void **state UNUSED)
{
	enum {
		SPACE = 300
	};
	unsigned seed = 1;

	for (int round = 0; round < 300; round++) {
		struct range_map map = { 0 };
		uint32_t model[SPACE];

		for (int addr = 0; addr < SPACE; addr++)
			model[addr] = NO_ID;
		for (uint32_t value = 0; value < 60; value++) {
			int start = rand_r(&seed) % SPACE;
			int size = rand_r(&seed) % (round + 1);
			int end = MIN(start + size, SPACE);

			range_map_add(&map, start, end, value);
			for (int addr = start; addr < end; addr++)
				model[addr] = value;
			if (rand_r(&seed) % 16 && value < 59)
				continue;
			for (int addr = 0; addr < SPACE; addr++)
				assert_int_equal(range_map_find(&map, addr), model[addr]);
		}
		range_map_clear(&map);
	}
}

static void ignores_empty_and_backward_ranges(void **state UNUSED)
{
	struct range_map map = { 0 };

	range_map_add(&map, 5, 5, 1);
	range_map_add(&map, 9, 2, 1);
	for (int addr = 0; addr < 12; addr++)
		assert_int_equal(range_map_find(&map, addr), NO_ID);
	range_map_clear(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_painting_an_array),
		cmocka_unit_test(ignores_empty_and_backward_ranges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
