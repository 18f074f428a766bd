/*
 * The names that a JIT compiler gives its code in /tmp/perf-PID.map: lines of "START SIZE NAME".
 * The file grows while its process runs, and a later line overrides an earlier one.
 */
#pragma once

#include "binary/file_access.h"
#include "binary/object.h"

struct perf_map_origin {
	struct file_access *access;
	pid_t inner_pid;

	/* /tmp is shared, and keeps the maps of earlier processes that had the same id. */
	uid_t owner;	 /* besides root; -1 for anyone */
	time_t earliest; /* a file last written before this is such a leftover */
};

struct perf_map;

/* The file need not exist yet. With a NULL origin there is none. */
struct perf_map *perf_map_new(const struct perf_map_origin *origin);
void perf_map_free(struct perf_map *map);
DEFINE_AUTO(perf_map)

/* Takes in the whole lines of `text`, passing over malformed ones. Returns the bytes used. */
size_t perf_map_parse(struct perf_map *map, const char *text, size_t size);

/* Takes hold of the file if it exists by now, without reading it. */
void perf_map_open(struct perf_map *map);

/* Takes in what the file has gained. */
void perf_map_update(struct perf_map *map);

/* The process has ended: updates once more, and lets go of the file. */
void perf_map_close(struct perf_map *map);

/* Updates first, now and then. */
bool perf_map_find(struct perf_map *map, uint64_t addr, struct symbol *out);
