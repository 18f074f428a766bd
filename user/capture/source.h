/*
 * Where the engine's events come from: a live recorder, or a perf.data file. Each kind of source
 * begins with this struct, and gives its events in time order.
 */
#pragma once

#include "capture/resolver.h"

struct capture_source;

/* `tasks` are the engine's, as the events so far have left them. */
struct source_operations {
	/* The next event, valid until the next call; NULL if none is ready. */
	const struct event *(*next)(struct capture_source *source, struct tasks *tasks);

	/* Shows the source what became of that event. `sample` is NULL unless it had a stack. */
	void (*learn)(struct capture_source *source, struct tasks *tasks, const struct event *event,
		      const struct resolved_sample *sample);

	/* Drops what the source keeps about an object that is to be closed. May be NULL. */
	void (*forget)(struct capture_source *source, const struct object *object);
};

struct capture_source {
	const struct source_operations *operations;
	enum kernel_source kernel;
	uint64_t horizon_ns; /* once next() has given NULL: no earlier event is still to come */
};
