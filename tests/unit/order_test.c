#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "capture/order.h"

/* Tags count arrivals. */
static int compare_items(const void *left, const void *right)
{
	const struct order_item *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->tag, b->tag);
}

static void agrees_with_a_stable_sort(UNUSED void **state)
{
	AUTO(order) *order = order_new();
	AUTO_ARRAY struct order_item *model = NULL;
	unsigned seed = 1;
	uint32_t tag = 0;

	for (uint64_t now = 0; now < 5000; now += 10) {
		AUTO_ARRAY struct order_item *delivered = NULL;
		size_t due = 0;

		for (int left = rand_r(&seed) % 40; left; left--) {
			struct order_item item = { .time_ns = now + rand_r(&seed) % 30,
						   .tag = tag++ };

			order_add(order, &item);
			arrput(model, item);
		}
		for (const struct order_item *item; (item = order_take(order, now));)
			arrput(delivered, *item);

		array_sort(model, compare_items);
		while (due < arrlenu(model) && model[due].time_ns <= now)
			due++;
		assert_int_equal(arrlenu(delivered), due);
		for (size_t i = 0; model && i < MIN(due, arrlenu(delivered)); i++)
			assert_int_equal(delivered[i].tag, model[i].tag);
		if (due)
			arrdeln(model, 0, due);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_a_stable_sort) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
