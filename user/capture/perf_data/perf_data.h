/* Reads a recording made by perf, in file or pipe mode, as the event stream. */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "capture/info.h"
#include "capture/resolver.h"

/* True also of the forms that perf_data_read() refuses by name. */
bool perf_data_has_magic(const struct file_bytes *file);

int perf_data_read(const struct file_bytes *file, struct object_set *objects,
		   struct sample_sink sink, struct capture_info *info, struct error *err);
