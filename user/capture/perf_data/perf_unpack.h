/*
 * The records of `perf record -z`. They are one zstd stream, cut into pieces without regard to
 * where a record ends. Unpacked records stay in place until they are released.
 */
#pragma once

#include "capture/perf_data/perf_cursor.h"

enum {
	/* Copies of an idle stack shrink about a thousandfold. */
	PERF_UNPACK_MAX_RATIO = 8192
};

struct perf_unpack;

struct perf_unpack *perf_unpack_new(void);
void perf_unpack_free(struct perf_unpack *unpack);

/* Takes a record of either compressed type, once the one before is used up. */
void perf_unpack_feed(struct perf_unpack *unpack, const struct framed_record *piece);

/* Returns 1 with a record, 0 if the piece is used up, or -1. */
int perf_unpack_next(struct perf_unpack *unpack, struct framed_record *out, struct error *err);

/* Keeps the last record until perf_unpack_release() has reached `time_ns`. */
void perf_unpack_hold(struct perf_unpack *unpack, uint64_t time_ns);
void perf_unpack_release(struct perf_unpack *unpack, uint64_t time_ns);
size_t perf_unpack_held_bytes(const struct perf_unpack *unpack);

bool perf_unpack_is_within_record(const struct perf_unpack *unpack);
