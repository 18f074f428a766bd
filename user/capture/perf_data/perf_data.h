/* Reads a recording made by perf, in file or pipe mode, as a source for the engine. */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "capture/info.h"
#include "capture/source.h"

/* True also of the forms that perf_data_open() refuses by name. */
bool perf_data_has_magic(const struct file_bytes *file);

struct perf_data;

/* Borrows the first three. `info` is filled in as the file is read. */
int perf_data_open(const struct file_bytes *file, struct object_set *objects,
		   struct capture_info *info, struct perf_data **out, struct error *err);
void perf_data_free(struct perf_data *data);
DEFINE_AUTO(perf_data)

struct capture_source *perf_data_source(struct perf_data *data);

/* Once the source has run dry: completes the info, or fails if a fault in the file ended it. */
int perf_data_finish(struct perf_data *data, struct error *err);
