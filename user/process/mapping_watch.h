/*
 * Finds the mappings of live processes that make us keep a file open for no good reason.
 *
 * The kernel reports mmap() but not munmap(), so a library that was unloaded seems to stay mapped
 * for as long as its process lives. And processes share an object if their files have the same
 * contents, so the copy that we hold open may be one that none of them maps any more. Mostly
 * neither matters. The watch looks only at objects that are a burden (see object_burden()), a few
 * times a second, and asks /proc about one process after another until one vouches for the object.
 *
 * /proc tells of the present, which is ahead of the events. So a correction waits until the events
 * have caught up with it, and is dropped if one of them changes the same addresses meanwhile.
 */
#pragma once

#include "binary/object_set.h"
#include "process/tasks.h"

/* A mapping to be inserted over a stale one. Where nothing is mapped, its object is the unknown. */
struct mapping_correction {
	pid_t pid;
	struct mapping mapping;
};

struct mapping_watch;

/* The objects must outlive the watch. */
struct mapping_watch *mapping_watch_new(struct object_set *objects);
void mapping_watch_free(struct mapping_watch *watch);

/* To be told of each mapping that a process makes. */
void mapping_watch_follow(struct mapping_watch *watch, pid_t pid, const struct mapping *mapping);

/*
 * Yields the next correction, which must be made at once, or false. The tasks must have followed
 * every event before `horizon_ns`, and none after.
 */
bool mapping_watch_next(struct mapping_watch *watch, struct tasks *tasks, uint64_t horizon_ns,
			struct mapping_correction *out);
