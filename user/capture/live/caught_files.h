/*
 * A test suite or a configure script deletes a program as soon as it has run, which may be before
 * the engine, busy with another, comes to its mappings. So the drain's thread, which is woken at
 * each exec, takes hold of the files as it reads their records, and keeps them until then.
 */
#pragma once

#include "capture/events/event_rings.h"

struct caught_files;

struct caught_files *caught_files_new(void);
void caught_files_free(struct caught_files *files);

/* On the drain's thread, with a growable array of the perf records that one pass has read. Returns
 * whether any was of a file. */
bool caught_files_add(struct caught_files *files, const struct event_rings *rings,
		      const struct order_item *items);

/* Gives up the O_PATH descriptor of the file that was caught for that very record; or -1. */
int caught_files_take(struct caught_files *files, const struct perf_event_header *record);
