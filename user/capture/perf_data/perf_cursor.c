#include "capture/perf_data/perf_cursor.h"

#include <sys/mman.h>

enum {
	/* Most records are read again, in their turn, before the cursor has gone this far past. */
	KEPT_BYTES = 4 << 20,
	RELEASE_AFTER_BYTES = 1 << 20,
	/* A fault maps the neighbouring pages too, within an aligned block of this size. */
	FAULT_AROUND_BYTES = 64 << 10,
	/* A sample's fields and registers, and the innermost frames of its stack. */
	PREFETCHED_BYTES = 1024,
	CACHE_LINE_BYTES = 64,
};

static void release(const struct perf_cursor *cursor, size_t start, size_t end)
{
	start -= start % FAULT_AROUND_BYTES;
	if (cursor->file->is_mapped)
		madvise((void *)(cursor->file->data + start), end - start, MADV_DONTNEED);
}

void perf_cursor_release(struct perf_cursor *cursor)
{
	release(cursor, 0, cursor->file->size);
}

static void note_spent(struct perf_cursor *cursor, size_t start, size_t size)
{
	if (cursor->spent_bytes >= RELEASE_AFTER_BYTES) {
		release(cursor, cursor->spent_start, cursor->spent_end);
		cursor->spent_bytes = 0;
	}
	if (!cursor->spent_bytes)
		cursor->spent_start = cursor->spent_end = start;
	cursor->spent_start = MIN(cursor->spent_start, start);
	cursor->spent_end = MAX(cursor->spent_end, start + size);
	cursor->spent_bytes += size;
}

void perf_cursor_touch(struct perf_cursor *cursor, const struct framed_record *record)
{
	size_t start = (uintptr_t)record->bytes - (uintptr_t)cursor->file->data;

	if (start < cursor->file->size && record->bytes + KEPT_BYTES < cursor->in.at)
		note_spent(cursor, start, record->header.size);
}

enum framing perf_cursor_next(struct perf_cursor *cursor, struct framed_record *out)
{
	enum framing framing = framed_record_next(&cursor->in, out);

	if (framing != FRAMING_RECORD)
		return framing;

	size_t start = out->bytes - cursor->file->data;
	if (start >= KEPT_BYTES)
		note_spent(cursor, start - KEPT_BYTES, out->header.size);
	for (size_t at = CACHE_LINE_BYTES; at < MIN(out->header.size, PREFETCHED_BYTES);
	     at += CACHE_LINE_BYTES)
		__builtin_prefetch(out->bytes + at);

	/* The formats of tracepoints follow their record, uncounted in its size. */
	if (out->header.type == TOOL_RECORD_TRACING_DATA) {
		struct reader body = framed_record_body(out);

		if (!reader_bytes(&cursor->in, reader_u32(&body)))
			return FRAMING_PARTIAL;
	}
	return FRAMING_RECORD;
}
