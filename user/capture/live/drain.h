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

/* A growable array of the items that this pass has added so far. */
const struct order_item *drain_items_read(const struct drain *drain);

/* Says that this pass found something that would not have waited, such as a new program's file. */
void drain_hurry(struct drain *drain);

/* The rest are for the engine's thread. This is readable when there is something to collect. */
int drain_fd(const struct drain *drain);

/* Takes over what has been read. Returns the time before which no record is still to come. */
uint64_t drain_collect(struct drain *drain);

/* Adds a record from malloc() that came through no ring. */
void drain_insert(struct drain *drain, const struct order_item *item);

/* The oldest collected record from before that time, valid until the next call; or NULL. */
const struct order_item *drain_next(struct drain *drain);
