/* Decodes the kernel's perf records, whether from a live ring or from perf.data. */
#pragma once

#include <linux/perf_event.h>

#include "binary/arch.h"
#include "capture/event.h"

struct perf_mmap {
	uint64_t start, size, file_offset;
	const char *path;
	bool is_executable, is_kernel, is_shared;
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode;
};

enum perf_record_kind {
	RECORD_IGNORED,
	RECORD_EVENT, /* `event` is ready for the resolver, but for a sample's event index */
	RECORD_MMAP,  /* `mmap`, with the task and time in `event`; its object is yet to be found */
	RECORD_LOST,  /* `lost` */
	RECORD_THROTTLE,
	RECORD_MALFORMED,
};

/* Counter values that came with a sample. Each is followed by its event's id. */
struct perf_counters {
	const uint64_t *words;
	uint32_t count;
	uint8_t stride, id_offset; /* in words */
};

enum {
	MAX_LBR_CALLS = 64
};

/* Points into the record's bytes and into itself. */
struct perf_record {
	struct event event;
	struct perf_mmap mmap;
	uint64_t lost;
	struct stack_copy copy;
	struct perf_counters counters;
	uint64_t ip;
	uint64_t lbr_chain[1 + MAX_LBR_CALLS];
};

/*
 * `header` is 8-byte aligned and followed by the rest of its `size` bytes. `arch` is that of the
 * machine that recorded it; if that is NULL, a sample's registers and stack are passed over.
 */
enum perf_record_kind perf_record_decode(const struct arch *arch,
					 const struct perf_event_attr *attr,
					 const struct perf_event_header *header,
					 struct perf_record *out);

/* The record's time alone, or 0 if it has none. This and the next need no alignment. */
uint64_t perf_record_time(const struct perf_event_attr *attr, const void *record);

/* The id of the record's event, or 0 if it has none. Any event of a recording serves as `attr`. */
uint64_t perf_record_id(const struct perf_event_attr *attr, const void *record);

/* Whether a mapping of this name has no file behind it. The vDSO counts as a file. */
bool perf_path_is_anonymous(const char *path);
