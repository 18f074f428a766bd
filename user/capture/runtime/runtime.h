/*
 * The table of runtimes: programs whose code no file describes. A row says how to tell that a
 * mapping holds a runtime's code, and makes the object that names its frames. Both sources of
 * events ask the table about every executable mapping, and know no runtime by name.
 *
 * An object without unwind data is walked by its frame pointers, in BPF and in user space alike, so
 * these frames take their place in the native chain as it is walked.
 */
#pragma once

#include "binary/object_set.h"

/* What is known of an executable mapping, once the search for its file is over. */
struct runtime_clue {
	const char *path;
	bool has_file;
};

/* The objects take runtime addresses for their own. */
struct runtime {
	bool (*claims)(const struct runtime_clue *clue);
	struct object *(*live_object)(struct object_set *objects, pid_t pid, pid_t tid);
	struct object *(*recorded_object)(struct object_set *objects, pid_t pid);
};

/* Any JIT compiler that lists its code in /tmp/perf-PID.map. */
extern const struct runtime perf_map_runtime;

/* The first row that claims the mapping; NULL for native code. */
const struct runtime *runtime_of(const struct runtime_clue *clue);
