#include "capture/perf_data/perf_unpack.h"

#include <zstd.h>

#include "base/array.h"

enum {
	CHUNK_SIZE = 256 << 10, /* well above the 64 KiB of the largest record */
	FREE_OF_RATIO_BYTES = 64 << 20,
};

struct chunk {
	uint8_t *bytes;
	uint64_t held_until_ns; /* 0 if no record is held */
};

struct perf_unpack {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer piece;
	uint64_t packed_bytes, unpacked_bytes;

	struct chunk current;
	struct reader unread; /* within the current chunk */
	struct chunk *held;   /* growable array */
	uint8_t **spare;      /* growable array */
};

struct perf_unpack *perf_unpack_new(void)
{
	struct perf_unpack *unpack = NEW(struct perf_unpack);

	unpack->zstd = ZSTD_createDCtx();
	if (!unpack->zstd)
		abort();
	unpack->current.bytes = xmalloc(CHUNK_SIZE);
	unpack->unread = reader_of(unpack->current.bytes, 0);
	return unpack;
}

void perf_unpack_free(struct perf_unpack *unpack)
{
	if (!unpack)
		return;
	perf_unpack_release(unpack, UINT64_MAX);
	array_for_each(bytes, unpack->spare)
		free(*bytes);
	arrfree(unpack->spare);
	arrfree(unpack->held);
	free(unpack->current.bytes);
	ZSTD_freeDCtx(unpack->zstd);
	free(unpack);
}

void perf_unpack_feed(struct perf_unpack *unpack, const struct framed_record *piece)
{
	struct reader in = framed_record_body(piece);

	/* The newer type is padded to whole words, and so states its length. */
	if (piece->header.type == TOOL_RECORD_COMPRESSED2) {
		uint64_t size = reader_u64(&in);

		in = reader_part(&in, MIN(size, reader_left(&in)));
	}
	unpack->piece = (ZSTD_inBuffer){ in.at, reader_left(&in), 0 };
	unpack->packed_bytes += piece->header.size;
}

/* Moves the start of the record that did not fit to the front of a chunk. */
static void start_chunk(struct perf_unpack *unpack)
{
	size_t size = reader_left(&unpack->unread);

	if (unpack->current.held_until_ns) {
		arrput(unpack->held, unpack->current);
		unpack->current =
			(struct chunk){ .bytes = arrlenu(unpack->spare) ? arrpop(unpack->spare)
									: xmalloc(CHUNK_SIZE) };
	}
	memmove(unpack->current.bytes, unpack->unread.at, size);
	unpack->unread = reader_of(unpack->current.bytes, size);
}

/* Returns 1 after any progress, 0 if the piece is used up, or -1. */
static int unpack_more(struct perf_unpack *unpack, struct error *err)
{
	if (unpack->unread.end == unpack->current.bytes + CHUNK_SIZE)
		start_chunk(unpack);

	size_t filled = unpack->unread.end - unpack->current.bytes;
	ZSTD_outBuffer out = { unpack->current.bytes, CHUNK_SIZE, filled };
	size_t status = ZSTD_decompressStream(unpack->zstd, &out, &unpack->piece);
	if (ZSTD_isError(status))
		return error_set(err, "damaged compressed data: %s", ZSTD_getErrorName(status));

	unpack->unread.end += out.pos - filled;
	unpack->unpacked_bytes += out.pos - filled;
	if (unpack->unpacked_bytes >
	    FREE_OF_RATIO_BYTES + unpack->packed_bytes * PERF_UNPACK_MAX_RATIO)
		return error_set(err, "compressed data expands more than %d times",
				 PERF_UNPACK_MAX_RATIO);
	return out.pos > filled || unpack->piece.pos < unpack->piece.size;
}

int perf_unpack_next(struct perf_unpack *unpack, struct framed_record *out, struct error *err)
{
	for (;;) {
		enum framing framing = framed_record_next(&unpack->unread, out);

		if (framing == FRAMING_RECORD)
			return 1;
		if (framing == FRAMING_DAMAGED)
			return error_set(err, "damaged record within compressed data");

		int progress = unpack_more(unpack, err);
		if (progress <= 0)
			return progress;
	}
}

void perf_unpack_hold(struct perf_unpack *unpack, uint64_t time_ns)
{
	unpack->current.held_until_ns = MAX(unpack->current.held_until_ns, time_ns);
}

void perf_unpack_release(struct perf_unpack *unpack, uint64_t time_ns)
{
	for (size_t i = arrlenu(unpack->held); i-- > 0;) {
		if (unpack->held[i].held_until_ns <= time_ns) {
			arrput(unpack->spare, unpack->held[i].bytes);
			arrdelswap(unpack->held, i);
		}
	}
}

size_t perf_unpack_held_bytes(const struct perf_unpack *unpack)
{
	return arrlenu(unpack->held) * CHUNK_SIZE;
}

bool perf_unpack_is_within_record(const struct perf_unpack *unpack)
{
	return reader_left(&unpack->unread);
}
