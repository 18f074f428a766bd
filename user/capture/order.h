/* Puts records from several rings into time order. Those of equal time keep their arrival order. */
#pragma once

#include "base/memory.h"

struct order_item {
	uint64_t time_ns;
	void *record;
	uint32_t tag; /* the caller's to use */
};

typedef void order_deliver_fn(void *context, const struct order_item *item);

struct order;

struct order *order_new(void);
void order_free(struct order *order);
DEFINE_AUTO(order)

void order_add(struct order *order, const struct order_item *item);

/* Delivers and forgets, oldest first, every item at or before `time_ns`. `deliver` adds none. */
void order_flush(struct order *order, uint64_t time_ns, order_deliver_fn *deliver, void *context);
