/*
 * What a perf.data file says about itself: its events, build ids and machine. File mode keeps this
 * in sections around the records, and pipe mode in records of its own. Strings point into the file.
 */
#pragma once

#include "base/idmap.h"
#include "base/intern.h"
#include "binary/object.h"
#include "capture/info.h"
#include "capture/perf_data/perf_cursor.h"

#define PERF_KERNEL_NAME "[kernel.kallsyms]"

enum {
	PERF_MAX_EVENTS = 1 << 16,
	PERF_MAX_EVENT_IDS = 1 << 22, /* an event has an id for each CPU and thread */
};

struct perf_header_event {
	struct perf_event_attr attr;
	const char *name; /* NULL if the file has none */
};

struct perf_header {
	struct reader records;
	bool is_unfinished; /* perf never came to close the file, or its end was cut off */

	struct perf_header_event *events; /* growable array, never empty */
	struct idmap event_of_id;
	size_t id_count;

	struct intern *build_id_paths;
	struct build_id *build_ids; /* growable array, by the id of the path */

	const char *host, *release; /* NULL if not known */
	uint64_t clock_to_unix_ns;  /* added to a sample's time; 0 if not known */
};

bool perf_header_has_magic(const struct file_bytes *file);

/* Adds the machine, command and facts to `info`. `out` is to be cleared even after a failure. */
int perf_header_read(const struct file_bytes *file, struct perf_header *out,
		     struct capture_info *info, struct error *err);
void perf_header_clear(struct perf_header *header);
#define AUTO_PERF_HEADER __attribute__((cleanup(perf_header_clear)))

/* The index of the event that a kernel record belongs to, or NO_ID. */
uint32_t perf_header_event_of(const struct perf_header *header, const struct framed_record *record);
