/*
 * Yields the kernel's records from a perf.data file in time order, unpacked and aligned. Records
 * wait for their turn where they lie, without being copied.
 */
#pragma once

#include "capture/perf_data/perf_header.h"

enum {
	PERF_MAX_WAITING_MIB = 512 /* of unpacked records and their places in the queue */
};

/* `event` is an index in the header's events, or NO_ID. A failure ends the stream. */
typedef int perf_stream_fn(void *context, uint32_t event, const struct perf_event_header *record,
			   struct error *err);

struct perf_stream_sink {
	perf_stream_fn *take;
	void *context;
};

/* Sets the header's `is_unfinished` if the last record is cut off. */
int perf_stream_read(const struct file_bytes *file, struct perf_header *header,
		     struct perf_stream_sink sink, struct error *err);
