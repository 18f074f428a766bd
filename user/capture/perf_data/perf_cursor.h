/*
 * Steps through the records of a perf.data file where they lie. It gives the file's pages back as
 * it goes, so that a recording of any size keeps only a few megabytes resident.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/file.h"
#include "base/reader.h"

/* The records that perf adds to the kernel's. */
enum perf_tool_record {
	TOOL_RECORD_FIRST = 64,
	TOOL_RECORD_ATTR = 64,
	TOOL_RECORD_TRACING_DATA = 66,
	TOOL_RECORD_BUILD_ID = 67,
	TOOL_RECORD_FINISHED_ROUND = 68,
	TOOL_RECORD_AUXTRACE_INFO = 70,
	TOOL_RECORD_AUXTRACE = 71,
	TOOL_RECORD_FEATURE = 80,
	TOOL_RECORD_COMPRESSED = 81,
	TOOL_RECORD_COMPRESSED2 = 83,
};

/* A record whose bytes are all there, though perhaps not aligned. */
struct framed_record {
	struct perf_event_header header;
	const uint8_t *bytes; /* of the header too */
};

enum framing {
	FRAMING_RECORD,
	FRAMING_END,
	FRAMING_PARTIAL, /* the bytes end within a record */
	FRAMING_DAMAGED,
};

/* Takes the next record. Moves on only if there is a whole one. */
static inline enum framing framed_record_next(struct reader *in, struct framed_record *out)
{
	if (reader_left(in) < sizeof(out->header))
		return reader_left(in) ? FRAMING_PARTIAL : FRAMING_END;
	memcpy(&out->header, in->at, sizeof(out->header));
	if (out->header.size < sizeof(out->header))
		return FRAMING_DAMAGED;
	if (out->header.size > reader_left(in))
		return FRAMING_PARTIAL;
	out->bytes = reader_bytes(in, out->header.size);
	return FRAMING_RECORD;
}

static inline struct reader framed_record_body(const struct framed_record *record)
{
	return reader_of(record->bytes + sizeof(record->header),
			 record->header.size - sizeof(record->header));
}

struct perf_cursor {
	const struct file_bytes *file;
	struct reader in;
	size_t spent_bytes, spent_start, spent_end; /* read, and next to be given back */
};

enum framing perf_cursor_next(struct perf_cursor *cursor, struct framed_record *out);

/* Notes that a record is being read again. One that is not in the file is passed over. */
void perf_cursor_touch(struct perf_cursor *cursor, const struct framed_record *record);

/* Gives back all the file's pages. They stay readable. */
void perf_cursor_release(struct perf_cursor *cursor);
