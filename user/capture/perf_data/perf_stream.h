/*
 * Yields the kernel's records from a perf.data file in time order, unpacked and aligned. Records
 * wait for their turn where they lie, without being copied.
 */
#pragma once

#include "capture/perf_data/perf_header.h"

enum {
	PERF_MAX_WAITING_MIB = 512 /* of unpacked records and their places in the queue */
};

struct stream_record {
	const struct perf_event_header *bytes;
	uint32_t event; /* an index in the header's events, or NO_ID */
};

struct perf_stream;

/* Borrows both. Sets the header's `is_unfinished` if the last record turns out to be cut off. */
struct perf_stream *perf_stream_new(const struct file_bytes *file, struct perf_header *header);
void perf_stream_free(struct perf_stream *stream);

/* Returns 1 with a record, which is valid until the next call; 0 at the end; or -1. */
int perf_stream_next(struct perf_stream *stream, struct stream_record *out, struct error *err);
