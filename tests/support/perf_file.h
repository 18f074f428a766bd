/* Builds perf.data files in memory, and reads them back as lines of text. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "capture/perf_data/perf_data.h"

#define PLAIN_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define TASK(pid) ((uint64_t)(pid) << 32 | (uint32_t)(pid))
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })

struct perf_file_feature {
	unsigned bit;
	uint8_t *bytes;
};

/* Arrays are growable ones. Event N has the id N + 1. Features are added in order of their bits. */
struct perf_file {
	struct perf_event_attr *events;
	uint8_t *records;
	struct perf_file_feature *features;
	size_t attr_size; /* 0 for that of our headers */
	bool is_pipe;
	bool is_unfinished; /* as perf leaves it when it is killed */
};

void perf_file_clear(struct perf_file *file);
#define AUTO_PERF_FILE __attribute__((cleanup(perf_file_clear)))

/* The result is valid until the next event is added. */
struct perf_event_attr *perf_file_event(struct perf_file *file, uint64_t sample_type);
void perf_file_feature(struct perf_file *file, unsigned bit, const void *bytes, size_t size);
void perf_file_text_feature(struct perf_file *file, unsigned bit, const char *text);

void perf_file_record(struct perf_file *file, uint32_t type, uint16_t misc, const void *body,
		      size_t size);

/* One of the kernel's records, with a name if it is not NULL, and the first event's trailer. */
void perf_file_side_band(struct perf_file *file, struct perf_event_header header, uint64_t time_ns,
			 const char *name, const void *body, size_t size);

/* A pid of -1 maps the kernel. The file offset is 0. */
void perf_file_mmap(struct perf_file *file, uint64_t time_ns, pid_t pid, uint64_t start,
		    uint64_t size, const char *path);

/* Packs the records so far into pieces of at most `piece_size`, of the given record type. */
void perf_file_compress(struct perf_file *file, uint32_t type, size_t piece_size);

/* The whole file, as a growable array. */
uint8_t *perf_file_bytes(const struct perf_file *file);

struct perf_sample_seen {
	struct raw_sample raw; /* its pointers are stale */
	uint64_t time_ns;
	enum stack_end end;
	char comm[COMM_SIZE];
	char stack[256]; /* leaf first: "name+0x10 name+0x20", with "?" for the unknown object */
	struct resolved_branch branches[8];
	uint32_t depth, branch_count;
};

struct perf_file_result {
	int status;
	struct error err;
	struct capture_info info;
	struct perf_sample_seen *samples;
	struct object_set *objects;
};

struct perf_file_result perf_file_read_bytes(const uint8_t *bytes, size_t size);
struct perf_file_result perf_file_read(const struct perf_file *file);
void perf_file_result_clear(struct perf_file_result *result);
#define AUTO_PERF_RESULT __attribute__((cleanup(perf_file_result_clear)))
