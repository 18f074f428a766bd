#include "capture/perf_cursor.h"

#include <sys/mman.h>

enum {
	RELEASE_AFTER_BYTES = 2 << 20,
	/* A fault maps the neighbouring pages too, within an aligned block of this size. */
	FAULT_AROUND_BYTES = 64 << 10,
};

void perf_cursor_release(struct perf_cursor *cursor)
{
	size_t start = cursor->touched_start - cursor->touched_start % FAULT_AROUND_BYTES;

	if (cursor->file->is_mapped && cursor->touched_bytes)
		madvise((void *)(cursor->file->data + start), cursor->touched_end - start,
			MADV_DONTNEED);
	cursor->touched_bytes = 0;
}

void perf_cursor_touch(struct perf_cursor *cursor, const struct framed_record *record)
{
	size_t start = (uintptr_t)record->bytes - (uintptr_t)cursor->file->data;

	if (start >= cursor->file->size)
		return;
	if (cursor->touched_bytes >= RELEASE_AFTER_BYTES)
		perf_cursor_release(cursor);
	if (!cursor->touched_bytes)
		cursor->touched_start = cursor->touched_end = start;
	cursor->touched_start = MIN(cursor->touched_start, start);
	cursor->touched_end = MAX(cursor->touched_end, start + record->header.size);
	cursor->touched_bytes += record->header.size;
}

enum framing perf_cursor_next(struct perf_cursor *cursor, struct framed_record *out)
{
	enum framing framing = framed_record_next(&cursor->in, out);

	if (framing != FRAMING_RECORD)
		return framing;
	perf_cursor_touch(cursor, out);

	/* The formats of tracepoints follow their record, uncounted in its size. */
	if (out->header.type == TOOL_RECORD_TRACING_DATA) {
		struct reader body = framed_record_body(out);

		if (!reader_bytes(&cursor->in, reader_u32(&body)))
			return FRAMING_PARTIAL;
	}
	return FRAMING_RECORD;
}
