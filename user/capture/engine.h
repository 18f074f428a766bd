/*
 * The engine turns a source's events into samples whose every address lies in an object.
 *
 *	source --> order --> resolve --> sum waits --> the caller's segment
 *	   ^                    |
 *	   +------ learn -------+    a recorder publishes mappings, rules and code to BPF
 *
 * The caller pulls, and each step returns its result: engine_next() shows the whole order. The
 * engine owns the tasks and their address spaces. It knows nothing of profiles, so it outlives any
 * number of them.
 */
#pragma once

#include "capture/source.h"

struct engine;

/* Borrows both. The objects must outlive the engine. */
struct engine *engine_new(struct capture_source *source, struct object_set *objects);
void engine_free(struct engine *engine);
DEFINE_AUTO(engine)

/* The next sample, valid until the next call; NULL once the source has no more for now. */
const struct resolved_sample *engine_next(struct engine *engine);

/* To be called before an object that has no owner is closed, since its index will be reused. */
void engine_forget(struct engine *engine, const struct object *object);
