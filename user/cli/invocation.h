/* One run of bpfprof: what was asked for, and on whose behalf. Owns nothing. */
#pragma once

#include "binary/object_set.h"
#include "cli/invoker.h"
#include "cli/options.h"

struct invocation {
	const struct options *options;
	const struct invoker *invoker; /* NULL unless under sudo */
	const struct identity *user;   /* the invoker's; NULL for our own */
	struct object_search search;
};
