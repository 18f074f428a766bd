#include "capture/order.h"

#include <string.h>

#include "base/array.h"

/* Each ring is in order already, so the items arrive as a few sorted runs, which are merged. */
struct order {
	struct order_item *items, *scratch;
	size_t *run_ends; /* of each run but the last */
	size_t taken;	  /* how many items at the start are spent */
};

struct order *order_new(void)
{
	return NEW(struct order);
}

void order_free(struct order *order)
{
	if (!order)
		return;
	arrfree(order->items);
	arrfree(order->scratch);
	arrfree(order->run_ends);
	free(order);
}

void order_add(struct order *order, const struct order_item *item)
{
	/* Items come in batches, so what is left of the last is moved once for each. */
	if (order->taken)
		arrdeln(order->items, 0, order->taken);
	order->taken = 0;

	size_t count = arrlenu(order->items);
	if (count && item->time_ns < order->items[count - 1].time_ns)
		arrput(order->run_ends, count);
	arrput(order->items, *item);
}

static void merge_two_runs(const struct order_item *in, struct order_item *out, size_t start,
			   size_t middle, size_t end)
{
	size_t left = start, right = middle;

	for (size_t at = start; at < end; at++) {
		bool takes_left =
			right == end || (left < middle && in[left].time_ns <= in[right].time_ns);

		out[at] = in[takes_left ? left++ : right++];
	}
}

static void merge_all_runs(struct order *order)
{
	size_t count = arrlenu(order->items);

	arrput(order->run_ends, count);
	arrsetlen(order->scratch, count);
	for (size_t runs = arrlenu(order->run_ends); runs > 1; runs = (runs + 1) / 2) {
		struct order_item *merged = order->scratch;
		size_t start = 0;

		for (size_t run = 0; run < runs; run += 2) {
			size_t end = order->run_ends[MIN(run + 1, runs - 1)];

			merge_two_runs(order->items, merged, start, order->run_ends[run], end);
			order->run_ends[run / 2] = start = end;
		}
		order->scratch = order->items;
		order->items = merged;
	}
	arrclear(order->run_ends);
}

const struct order_item *order_take(struct order *order, uint64_t until_ns)
{
	if (arrlenu(order->run_ends))
		merge_all_runs(order);
	if (order->taken == arrlenu(order->items) || order->items[order->taken].time_ns > until_ns)
		return NULL;
	return &order->items[order->taken++];
}
