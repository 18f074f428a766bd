#include "base/radix_sort.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

struct numbered_key {
	uint64_t key;
	uint64_t number;
};

static int by_key_then_number(const void *left, const void *right)
{
	const struct numbered_key *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(a->number, b->number);
}

static void sorts_as_a_stable_sort_does(void **state UNUSED)
{
	const uint64_t masks[] = { 0, 7, 0xfffff0, 0x8000000000000801, UINT64_MAX };
	const size_t counts[] = { 1, 2, 48, 49, 3000 };

	srand48(1);
	radix_sort(NULL, 0, sizeof(struct numbered_key));
	for (size_t round = 0; round < ARRAY_SIZE(masks) * ARRAY_SIZE(counts); round++) {
		uint64_t mask = masks[round % ARRAY_SIZE(masks)];
		size_t count = counts[round / ARRAY_SIZE(masks)];
		AUTO_FREE struct numbered_key *sorted = xcalloc(count, sizeof(*sorted));

		for (size_t i = 0; i < count; i++)
			sorted[i] = (struct numbered_key){
				((uint64_t)mrand48() << 32 ^ mrand48()) & mask, i
			};

		AUTO_FREE struct numbered_key *wanted =
			memory_copy(sorted, count * sizeof(*sorted));
		qsort(wanted, count, sizeof(*wanted), by_key_then_number);
		radix_sort(sorted, count, sizeof(*sorted));
		assert_memory_equal(sorted, wanted, count * sizeof(*sorted));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorts_as_a_stable_sort_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
