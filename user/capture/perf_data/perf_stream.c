#include "capture/perf_data/perf_stream.h"

#include "capture/order.h"
#include "capture/perf_data/perf_features.h"
#include "capture/perf_data/perf_unpack.h"
#include "capture/perf_record.h"

struct perf_stream {
	struct perf_header *header;
	struct perf_cursor cursor;
	struct perf_unpack *unpack; /* NULL until something is compressed */
	bool is_unpacking, is_at_end;

	struct order *order;
	size_t waiting_count;
	uint64_t newest_ns, newest_of_last_round_ns;
	uint64_t due_ns; /* the records up to this time are being given out; or 0 */
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct perf_stream *perf_stream_new(const struct file_bytes *file, struct perf_header *header)
{
	struct perf_stream *stream = NEW(struct perf_stream);

	stream->header = header;
	stream->cursor = (struct perf_cursor){ .file = file, .in = header->records };
	stream->order = order_new();
	return stream;
}

void perf_stream_free(struct perf_stream *stream)
{
	if (!stream)
		return;
	perf_cursor_release(&stream->cursor);
	perf_unpack_free(stream->unpack);
	order_free(stream->order);
	free(stream);
}

static struct stream_record give(struct perf_stream *stream, uint32_t event,
				 const struct framed_record *record)
{
	const void *bytes = record->bytes;

	/* Some versions of perf leave their own records unpadded, which shifts all that follow. */
	if ((uintptr_t)bytes % sizeof(uint64_t))
		bytes = memcpy(stream->aligned, bytes, record->header.size);
	return (struct stream_record){ bytes, event };
}

static bool take_due(struct perf_stream *stream, struct stream_record *out)
{
	const struct order_item *item = order_take(stream->order, stream->due_ns);

	if (!item) {
		if (stream->unpack)
			perf_unpack_release(stream->unpack, stream->due_ns);
		stream->due_ns = 0;
		return false;
	}

	struct framed_record record = { .bytes = item->record };
	memcpy(&record.header, record.bytes, sizeof(record.header));
	perf_cursor_touch(&stream->cursor, &record);
	stream->waiting_count--;
	*out = give(stream, item->tag, &record);
	return true;
}

/*
 * In a round perf empties each ring once. While it does, the rings that it has passed fill again,
 * so all that is certain is that nothing older than the end of the round before can still come.
 */
static void finish_round(struct perf_stream *stream)
{
	stream->due_ns = stream->newest_of_last_round_ns;
	stream->newest_of_last_round_ns = stream->newest_ns;
}

/* Returns the time until which the record has to wait. One that need not is put in `out`. */
static uint64_t admit(struct perf_stream *stream, const struct framed_record *record,
		      struct stream_record *out)
{
	if (record->header.type == TOOL_RECORD_FINISHED_ROUND)
		finish_round(stream);
	if (record->header.type >= TOOL_RECORD_FIRST)
		return 0;

	uint32_t event = perf_header_event_of(stream->header, record);
	const struct perf_event_attr *attr =
		&stream->header->events[event == NO_ID ? 0 : event].attr;

	/* If only the samples have times, sorting would move them all behind the mappings. */
	uint64_t time_ns = attr->sample_id_all ? perf_record_time(attr, record->bytes) : 0;
	if (!time_ns || time_ns == UINT64_MAX) {
		*out = give(stream, event, record);
		return 0;
	}
	order_add(stream->order, &(struct order_item){ time_ns, (void *)record->bytes, event });
	stream->waiting_count++;
	stream->newest_ns = MAX(stream->newest_ns, time_ns);
	return time_ns;
}

static int read_unpacked(struct perf_stream *stream, struct stream_record *out, struct error *err)
{
	struct framed_record record;
	int found = perf_unpack_next(stream->unpack, &record, err);

	stream->is_unpacking = found > 0;
	if (found <= 0)
		return found;
	perf_unpack_hold(stream->unpack, admit(stream, &record, out));

	size_t waiting_bytes = perf_unpack_held_bytes(stream->unpack) +
			       stream->waiting_count * 2 * sizeof(struct order_item);
	if (waiting_bytes >> 20 >= PERF_MAX_WAITING_MIB)
		return error_set(err,
				 "more than %d MiB of compressed records are out of order; "
				 "unpack the file with `perf inject`",
				 PERF_MAX_WAITING_MIB);
	return 0;
}

static int reach_end(struct perf_stream *stream, enum framing framing, struct error *err)
{
	/* A machine that went down can leave zeros at the end of an unfinished file. */
	if (framing == FRAMING_DAMAGED && !stream->header->is_unfinished)
		return error_set(err, "damaged record at byte %td",
				 stream->cursor.in.at - stream->cursor.file->data);
	if (framing != FRAMING_END ||
	    (stream->unpack && perf_unpack_is_within_record(stream->unpack)))
		stream->header->is_unfinished = true;
	stream->is_at_end = true;
	stream->due_ns = UINT64_MAX;
	return 0;
}

static int read_stored(struct perf_stream *stream, struct stream_record *out, struct error *err)
{
	struct framed_record record;
	enum framing framing = perf_cursor_next(&stream->cursor, &record);

	if (framing != FRAMING_RECORD)
		return reach_end(stream, framing, err);

	uint32_t type = record.header.type;
	if (type == TOOL_RECORD_AUXTRACE_INFO || type == TOOL_RECORD_AUXTRACE)
		return error_set(err, PERF_AUX_REFUSAL);
	if (type != TOOL_RECORD_COMPRESSED && type != TOOL_RECORD_COMPRESSED2) {
		admit(stream, &record, out);
		return 0;
	}
	if (!stream->unpack)
		stream->unpack = perf_unpack_new();
	perf_unpack_feed(stream->unpack, &record);
	stream->is_unpacking = true;
	return 0;
}

int perf_stream_next(struct perf_stream *stream, struct stream_record *out, struct error *err)
{
	for (out->bytes = NULL; !out->bytes;) {
		if (stream->due_ns && take_due(stream, out))
			break;
		if (stream->is_at_end)
			return 0;
		if ((stream->is_unpacking ? read_unpacked : read_stored)(stream, out, err) < 0)
			return -1;
	}
	return 1;
}
