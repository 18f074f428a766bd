/* Makes a profile from any file that bpfprof reads: a saved profile, perf.data or folded text. */
#pragma once

#include "base/error.h"
#include "binary/object_set.h"
#include "profile/profile.h"
#include "segment/settings.h"

/* These matter only for perf.data. */
struct load_options {
	struct object_search search;
	struct segment_settings settings; /* of the one segment that a file becomes */
	struct object_set *objects; /* starts as NULL; kept, so that files share their binaries */
};

void load_options_clear(struct load_options *options);
#define AUTO_LOAD_OPTIONS __attribute__((cleanup(load_options_clear)))

/* "-" is standard input. Errors name the file. */
int profile_load(const char *path, struct load_options *options, struct profile **out,
		 struct error *err);

/* Loads one or more files and merges them. */
int profile_load_all(const char *const *paths, size_t count, struct load_options *options,
		     struct profile **out, struct error *err);
