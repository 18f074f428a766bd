#include "capture/perf_data/perf_stream.h"

#include "capture/order.h"
#include "capture/perf_data/perf_features.h"
#include "capture/perf_data/perf_unpack.h"
#include "capture/perf_record.h"

struct perf_stream {
	struct perf_header *header;
	struct perf_stream_sink sink;
	struct error *err;
	bool failed;

	struct perf_cursor cursor;
	struct perf_unpack *unpack; /* NULL until something is compressed */
	struct order *order;
	size_t waiting_count;
	uint64_t newest_ns, newest_of_last_round_ns;
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static void deliver(struct perf_stream *stream, uint32_t event, const struct framed_record *record)
{
	const void *bytes = record->bytes;

	if (stream->failed)
		return;
	/* Some versions of perf leave their own records unpadded, which shifts all that follow. */
	if ((uintptr_t)bytes % sizeof(uint64_t))
		bytes = memcpy(stream->aligned, bytes, record->header.size);
	stream->failed = stream->sink.take(stream->sink.context, event, bytes, stream->err) < 0;
}

static void deliver_in_turn(void *context, const struct order_item *item)
{
	struct framed_record record = { .bytes = item->record };
	struct perf_stream *stream = context;

	memcpy(&record.header, record.bytes, sizeof(record.header));
	perf_cursor_touch(&stream->cursor, &record);
	stream->waiting_count--;
	deliver(stream, item->tag, &record);
}

static void flush(struct perf_stream *stream, uint64_t time_ns)
{
	order_flush(stream->order, time_ns, deliver_in_turn, stream);
	if (stream->unpack)
		perf_unpack_release(stream->unpack, time_ns);
}

/*
 * In a round perf empties each ring once. While it does, the rings that it has passed fill again,
 * so all that is certain is that nothing older than the end of the round before can still come.
 */
static void finish_round(struct perf_stream *stream)
{
	flush(stream, stream->newest_of_last_round_ns);
	stream->newest_of_last_round_ns = stream->newest_ns;
}

/* Returns the time until which the record has to wait, or 0. */
static uint64_t take_record(struct perf_stream *stream, const struct framed_record *record)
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
		deliver(stream, event, record);
		return 0;
	}
	order_add(stream->order, &(struct order_item){ time_ns, (void *)record->bytes, event });
	stream->waiting_count++;
	stream->newest_ns = MAX(stream->newest_ns, time_ns);
	return time_ns;
}

static int take_compressed(struct perf_stream *stream, const struct framed_record *piece)
{
	struct framed_record record;
	int found = 0;

	if (!stream->unpack)
		stream->unpack = perf_unpack_new();
	perf_unpack_feed(stream->unpack, piece);
	while (!stream->failed &&
	       (found = perf_unpack_next(stream->unpack, &record, stream->err)) > 0) {
		perf_unpack_hold(stream->unpack, take_record(stream, &record));

		size_t waiting_bytes = perf_unpack_held_bytes(stream->unpack) +
				       stream->waiting_count * 2 * sizeof(struct order_item);
		if (waiting_bytes >> 20 >= PERF_MAX_WAITING_MIB)
			return error_set(stream->err,
					 "more than %d MiB of compressed records are out of order; "
					 "unpack the file with `perf inject`",
					 PERF_MAX_WAITING_MIB);
	}
	return found < 0 ? -1 : 0;
}

static int take_all(struct perf_stream *stream)
{
	struct framed_record record;
	enum framing framing;

	while ((framing = perf_cursor_next(&stream->cursor, &record)) == FRAMING_RECORD) {
		uint32_t type = record.header.type;

		if (type == TOOL_RECORD_AUXTRACE_INFO || type == TOOL_RECORD_AUXTRACE)
			return error_set(stream->err, PERF_AUX_REFUSAL);
		if (type != TOOL_RECORD_COMPRESSED && type != TOOL_RECORD_COMPRESSED2)
			take_record(stream, &record);
		else if (take_compressed(stream, &record) < 0)
			return -1;
		if (stream->failed)
			return -1;
	}

	/* A machine that went down can leave zeros at the end of an unfinished file. */
	if (framing == FRAMING_DAMAGED && !stream->header->is_unfinished)
		return error_set(stream->err, "damaged record at byte %td",
				 stream->cursor.in.at - stream->cursor.file->data);
	if (framing != FRAMING_END ||
	    (stream->unpack && perf_unpack_is_within_record(stream->unpack)))
		stream->header->is_unfinished = true;
	flush(stream, UINT64_MAX);
	return stream->failed ? -1 : 0;
}

int perf_stream_read(const struct file_bytes *file, struct perf_header *header,
		     struct perf_stream_sink sink, struct error *err)
{
	AUTO_FREE struct perf_stream *stream = NEW(struct perf_stream);
	AUTO(order) *order = order_new();

	stream->header = header;
	stream->sink = sink;
	stream->err = err;
	stream->cursor = (struct perf_cursor){ .file = file, .in = header->records };
	stream->order = order;

	int status = take_all(stream);
	perf_cursor_release(&stream->cursor);
	perf_unpack_free(stream->unpack);
	return status;
}
