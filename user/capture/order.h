/* Puts records from several rings into time order. Those of equal time keep their arrival order. */
#pragma once

#include "base/memory.h"

struct order_item {
	uint64_t time_ns;
	void *record;
	uint32_t tag; /* the caller's to use */
};

struct order;

struct order *order_new(void);
void order_free(struct order *order);
DEFINE_AUTO(order)

void order_add(struct order *order, const struct order_item *item);

/* Removes the oldest item, unless it is later than `until_ns`. Valid until the next call. */
const struct order_item *order_take(struct order *order, uint64_t until_ns);
