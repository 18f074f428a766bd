/*
 * The thread that empties the kernel's rings. It only copies records, so that reading a large
 * binary or writing to a slow disk, which happen on the other thread, never cost a sample.
 */
#pragma once

#include "base/error.h"
#include "capture/order.h"

struct drain;

/* Runs on the drain's thread, and passes every record in every ring to drain_add(). */
typedef void drain_read_fn(void *context, struct drain *drain);

int drain_new(drain_read_fn *read_rings, void *context, struct drain **out, struct error *err);
void drain_free(struct drain *drain);

/* The rings are read every few milliseconds, and at once when one of these is woken. */
void drain_watch(struct drain *drain, int fd);
int drain_start(struct drain *drain, struct error *err);

/* Ends the thread, after one last pass over the rings. */
void drain_stop(struct drain *drain);

/* Takes over item->record, which is `size` bytes from malloc(). */
void drain_add(struct drain *drain, const struct order_item *item, size_t size);

/* Readable when there is something to deliver. */
int drain_fd(const struct drain *drain);

/* Delivers, in time order, the records that nothing still to come can precede, and frees them. */
void drain_deliver(struct drain *drain, order_deliver_fn *deliver, void *context);
