#include "capture/runtime/runtime.h"

/* The last takes whatever generated code the others leave. */
static const struct runtime *const RUNTIMES[] = {
	&perf_map_runtime,
};

const struct runtime *runtime_of(const struct runtime_clue *clue)
{
	for (size_t i = 0; i < ARRAY_SIZE(RUNTIMES); i++)
		if (RUNTIMES[i]->claims(clue))
			return RUNTIMES[i];
	return NULL;
}
