#include "base/text.h"
#include "capture/perf_record.h"
#include "capture/runtime/runtime.h"

/* A runtime that maps its code twice, to write it and to run it, keeps it in a memfd. */
static bool claims(const struct runtime_clue *clue)
{
	return !clue->has_file &&
	       (perf_path_is_anonymous(clue->path) || text_starts_with(clue->path, "/memfd:"));
}

const struct runtime perf_map_runtime = { claims, object_set_live_jit, object_set_recorded_jit };
