#include "tests/support/perf_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "capture/engine.h"
#include "capture/perf_data/perf_cursor.h"

enum {
	FILE_HEADER_SIZE = 104
};

static void put(uint8_t **out, const void *bytes, size_t size)
{
	if (size)
		memcpy(arraddnptr(*out, size), bytes, size);
}

static void put_zeros(uint8_t **out, size_t size)
{
	if (size)
		memset(arraddnptr(*out, size), 0, size);
}

static void put_record(uint8_t **out, uint32_t type, uint16_t misc, const void *body, size_t size)
{
	struct perf_event_header header = { type, misc, sizeof(header) + size };

	put(out, &header, sizeof(header));
	put(out, body, size);
}

void perf_file_clear(struct perf_file *file)
{
	array_for_each(feature, file->features)
		arrfree(feature->bytes);
	arrfree(file->features);
	arrfree(file->events);
	arrfree(file->records);
}

struct perf_event_attr *perf_file_event(struct perf_file *file, uint64_t sample_type)
{
	struct perf_event_attr attr = {
		.config = arrlenu(file->events),
		.sample_period = 1000,
		.sample_type = sample_type,
		.sample_id_all = 1,
	};

	arrput(file->events, attr);
	return &arrlast(file->events);
}

void perf_file_feature(struct perf_file *file, unsigned bit, const void *bytes, size_t size)
{
	struct perf_file_feature feature = { .bit = bit };

	put(&feature.bytes, bytes, size);
	arrput(file->features, feature);
}

void perf_file_text_feature(struct perf_file *file, unsigned bit, const char *text)
{
	uint32_t size = strlen(text) + 1;

	perf_file_feature(file, bit, &size, sizeof(size));
	put(&arrlast(file->features).bytes, text, size);
}

void perf_file_record(struct perf_file *file, uint32_t type, uint16_t misc, const void *body,
		      size_t size)
{
	put_record(&file->records, type, misc, body, size);
}

void perf_file_side_band(struct perf_file *file, struct perf_event_header header, uint64_t time_ns,
			 const char *name, const void *body, size_t size)
{
	AUTO_ARRAY uint8_t *whole = NULL;

	put(&whole, body, size);
	if (name) {
		put(&whole, name, strlen(name));
		put_zeros(&whole, 8 - strlen(name) % 8);
	}
	put(&whole, WORDS(0, time_ns));
	if (file->events->sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))
		put(&whole, WORDS(1));
	perf_file_record(file, header.type, header.misc, whole, arrlenu(whole));
}

void perf_file_mmap(struct perf_file *file, uint64_t time_ns, pid_t pid, uint64_t start,
		    uint64_t size, const char *path)
{
	struct perf_event_header header = {
		.type = PERF_RECORD_MMAP,
		.misc = pid == KERNEL_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
	};

	perf_file_side_band(file, header, time_ns, path, WORDS(TASK(pid), start, size, 0));
}

void perf_file_compress(struct perf_file *file, uint32_t type, size_t piece_size)
{
	AUTO_ARRAY uint8_t *plain = TAKE(file->records);
	size_t size = ZSTD_compressBound(arrlenu(plain));
	AUTO_FREE uint8_t *packed = xmalloc(size);

	size = ZSTD_compress(packed, size, plain, arrlenu(plain), 1);
	for (size_t at = 0; at < size; at += piece_size) {
		size_t length = MIN(piece_size, size - at);
		AUTO_ARRAY uint8_t *body = NULL;

		if (type == TOOL_RECORD_COMPRESSED2)
			put(&body, WORDS(length));
		put(&body, packed + at, length);
		if (type == TOOL_RECORD_COMPRESSED2)
			put_zeros(&body, -length % 8);
		perf_file_record(file, type, 0, body, arrlenu(body));
	}
}

static void put_attr(uint8_t **out, struct perf_event_attr attr, size_t size)
{
	attr.size = size;
	put(out, &attr, MIN(size, sizeof(attr)));
	put_zeros(out, size - MIN(size, sizeof(attr)));
}

static void put_pipe_mode(uint8_t **out, const struct perf_file *file, size_t attr_size)
{
	put(out, WORDS(16));
	for (size_t i = 0; i < arrlenu(file->events); i++) {
		AUTO_ARRAY uint8_t *body = NULL;

		put_attr(&body, file->events[i], attr_size);
		put(&body, WORDS(i + 1));
		put_record(out, TOOL_RECORD_ATTR, 0, body, arrlenu(body));
	}
	array_for_each(feature, file->features) {
		AUTO_ARRAY uint8_t *body = NULL;

		put(&body, WORDS(feature->bit));
		put(&body, feature->bytes, arrlenu(feature->bytes));
		put_record(out, TOOL_RECORD_FEATURE, 0, body, arrlenu(body));
	}
	put(out, file->records, arrlenu(file->records));
}

static void put_file_mode(uint8_t **out, const struct perf_file *file, size_t attr_size)
{
	size_t count = arrlenu(file->events), size = arrlenu(file->records);
	size_t attrs_at = FILE_HEADER_SIZE + 8 * count, attrs_size = count * (attr_size + 16);
	uint64_t bitmap = 0;

	array_for_each(feature, file->features)
		bitmap |= UINT64_C(1) << feature->bit;
	put(out,
	    WORDS(FILE_HEADER_SIZE, attr_size + 16, attrs_at, attrs_size, attrs_at + attrs_size,
		  file->is_unfinished ? 0 : size, 0, 0, bitmap, 0, 0, 0));
	for (size_t i = 0; i < count; i++)
		put(out, WORDS(i + 1));
	for (size_t i = 0; i < count; i++) {
		put_attr(out, file->events[i], attr_size);
		put(out, WORDS(FILE_HEADER_SIZE + 8 * i, 8));
	}
	put(out, file->records, size);
	if (file->is_unfinished)
		return;

	size_t at = arrlenu(*out) + 16 * arrlenu(file->features);
	array_for_each(feature, file->features) {
		put(out, WORDS(at, arrlenu(feature->bytes)));
		at += arrlenu(feature->bytes);
	}
	array_for_each(feature, file->features)
		put(out, feature->bytes, arrlenu(feature->bytes));
}

uint8_t *perf_file_bytes(const struct perf_file *file)
{
	size_t attr_size = file->attr_size ?: sizeof(struct perf_event_attr);
	uint8_t *out = NULL;

	put(&out, "PERFILE2", 8);
	if (file->is_pipe)
		put_pipe_mode(&out, file, attr_size);
	else
		put_file_mode(&out, file, attr_size);
	return out;
}

static void keep_sample(struct perf_file_result *result, const struct resolved_sample *sample)
{
	struct perf_sample_seen seen = {
		.raw = sample->event->sample,
		.time_ns = sample->event->time_ns,
		.end = sample->end,
		.depth = sample->depth,
		.branch_count = sample->branch_count,
	};
	size_t used = 0;

	snprintf(seen.comm, sizeof(seen.comm), "%s", sample->comm ?: "");
	for (uint32_t i = 0; i < sample->depth && used < sizeof(seen.stack); i++) {
		const struct object_info *object = object_info(sample->frames[i].object);

		used += snprintf(seen.stack + used, sizeof(seen.stack) - used, "%s%s+0x%" PRIx64,
				 i ? " " : "", object->kind == OBJECT_UNKNOWN ? "?" : object->name,
				 sample->frames[i].addr);
	}
	for (uint32_t i = 0; i < MIN(sample->branch_count, ARRAY_SIZE(seen.branches)); i++)
		seen.branches[i] = sample->branches[i];
	arrput(result->samples, seen);
}

struct perf_file_result perf_file_read_bytes(const uint8_t *bytes, size_t size)
{
	static const struct object_search search = { 0 };
	/* A copy of the exact size, so that ASan sees a read past the end. */
	AUTO_FREE uint8_t *copy = memory_copy(bytes, size);
	struct perf_file_result result = { .objects = object_set_new(&search) };
	struct file_bytes file = { .data = copy, .size = size };
	AUTO(perf_data) *data = NULL;

	result.status = perf_data_open(&file, result.objects, &result.info, &data, &result.err);
	if (result.status < 0)
		return result;

	AUTO(engine) *engine = engine_new(perf_data_source(data), result.objects);
	for (const struct resolved_sample *sample; (sample = engine_next(engine));)
		keep_sample(&result, sample);
	result.status = perf_data_finish(data, &result.err);
	return result;
}

struct perf_file_result perf_file_read(const struct perf_file *file)
{
	AUTO_ARRAY uint8_t *bytes = perf_file_bytes(file);

	return perf_file_read_bytes(bytes, arrlenu(bytes));
}

void perf_file_result_clear(struct perf_file_result *result)
{
	capture_info_clear(&result->info);
	arrfree(result->samples);
	object_set_free(result->objects);
}
