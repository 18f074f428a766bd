#include <inttypes.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zstd.h>

#include "profile/merge.h"
#include "profile/validate.h"
#include "store/columns.h"
#include "store/format.h"

enum {
	MIN_POPULATED_BYTES = 256 << 10
};

struct section {
	struct row_span span;
	const uint8_t *frame;
	size_t frame_size, raw_size;
	size_t offset; /* in the file */
};

/* What a pass over the checksums finds, before anything is decompressed. */
struct contents {
	struct section *sections; /* growable array, of the tables that we know */
	size_t *segment_ends;	  /* growable array: how many sections there are up to each */
	bool is_finished;
};

/* The sections that make up one segment, less those that a later one has replaced. */
struct stored_segment {
	struct section *sections; /* growable array */
	size_t rows[TABLE_COUNT];
};

#define AUTO_CONTENTS __attribute__((cleanup(contents_clear)))

static void contents_clear(struct contents *contents)
{
	arrfree(contents->sections);
	arrfree(contents->segment_ends);
}

static void stored_segment_clear(struct stored_segment *segment)
{
	arrfree(segment->sections);
}

bool format_has_magic(const struct file_bytes *file)
{
	return file->size >= strlen(FORMAT_MAGIC) &&
	       memcmp(file->data, FORMAT_MAGIC, strlen(FORMAT_MAGIC)) == 0;
}

static int read_header(struct reader *in, struct contents *contents, struct error *err)
{
	size_t size = reader_left(in);
	struct file_header header;
	const void *bytes = reader_bytes(in, sizeof(header));

	if (!bytes)
		return error_set(err, "truncated within its header");
	memcpy(&header, bytes, sizeof(header));
	if (header.version < OLDEST_FORMAT_VERSION || header.version > FORMAT_VERSION)
		return error_set(err,
				 "its format is version %" PRIu64
				 " and this bpfprof reads up to version %d; use a newer bpfprof",
				 header.version, FORMAT_VERSION);
	if (header.final_size && header.final_size != size)
		return error_set(err, "%s: it has %zu bytes and was saved with %" PRIu64,
				 size < header.final_size ? "truncated" : "damaged", size,
				 header.final_size);
	contents->is_finished = header.final_size != 0;
	return 0;
}

/* The stored bytes of the next section, or NULL if it is cut short or its checksum is wrong. */
static const uint8_t *next_section(struct reader *in, uint64_t *checksum,
				   struct section_header *header)
{
	const uint8_t *start = reader_bytes(in, sizeof(*header));

	if (!start)
		return NULL;
	memcpy(header, start, sizeof(*header));

	const uint8_t *stored = reader_bytes(in, header->stored_size);
	uint64_t expected = reader_u64(in);
	if (in->failed)
		return NULL;
	*checksum = XXH3_64bits_withSeed(start, sizeof(*header) + header->stored_size, *checksum);
	return *checksum == expected ? stored : NULL;
}

static int list_section(struct contents *contents, const struct section_header *header,
			const uint8_t *stored, size_t offset, struct error *err)
{
	enum table_id table = 0;

	while (memcmp(header->tag, schema[table].tag, sizeof(header->tag)) != 0) {
		if (++table == TABLE_COUNT)
			return 0;
	}

	struct section section = {
		.span = { table, header->first_row, header->row_count },
		.frame = stored,
		.frame_size = ZSTD_findFrameCompressedSize(stored, header->stored_size),
		.raw_size = ZSTD_getFrameContentSize(stored, header->stored_size),
		.offset = offset,
	};
	if (ZSTD_isError(section.frame_size) || section.raw_size > MAX_SECTION_BYTES ||
	    section.raw_size + section.span.count * schema[table].row_size >
		    (sizeof(*header) + header->stored_size) * MAX_EXPANSION)
		return error_set(err, "damaged: the %s at byte %zu claim a size past the limit",
				 schema[table].name, offset);
	arrput(contents->sections, section);
	return 0;
}

/* The tail of a file that was still being written is ignored, back to the last commit. */
static int list_sections(const struct file_bytes *file, struct contents *contents,
			 struct error *err)
{
	struct reader in = reader_of(file->data, file->size);
	size_t committed_sections = 0, committed_dividers = 0, committed_size = 0;
	uint64_t checksum = 0;

	if (read_header(&in, contents, err) < 0)
		return -1;
	while (reader_left(&in)) {
		size_t offset = in.at - file->data;
		struct section_header header;
		const uint8_t *stored = next_section(&in, &checksum, &header);

		if (!stored && contents->is_finished)
			return error_set(err, "damaged: the section at byte %zu fails its checksum",
					 offset);
		if (!stored)
			break;
		if (memcmp(header.tag, COMMIT_TAG, sizeof(header.tag)) == 0) {
			committed_sections = arrlenu(contents->sections);
			committed_dividers = arrlenu(contents->segment_ends);
			committed_size = in.at - file->data;
		} else if (memcmp(header.tag, DIVIDER_TAG, sizeof(header.tag)) == 0) {
			arrput(contents->segment_ends, arrlenu(contents->sections));
		} else if (list_section(contents, &header, stored, offset, err) < 0) {
			return -1;
		}
	}
	if (contents->is_finished && committed_size != file->size)
		return error_set(err, "damaged: its last section is missing");
	if (!committed_size)
		return error_set(err, "the recording was cut short before anything was saved");
	arrsetlen(contents->segment_ends, committed_dividers);
	arrput(contents->segment_ends, committed_sections);
	return 0;
}

static int find_segment(const struct contents *contents, size_t index, struct stored_segment *out,
			struct error *err)
{
	if (index >= arrlenu(contents->segment_ends))
		return error_set(err, "another program has shortened it");
	if (!contents->sections)
		return 0;

	size_t first = index ? contents->segment_ends[index - 1] : 0;
	size_t end = contents->segment_ends[index], latest_start[TABLE_COUNT] = { 0 };

	for (size_t i = first; i < end; i++) {
		const struct row_span *span = &contents->sections[i].span;

		if (span->first && span->first != out->rows[span->table])
			return error_set(err, "damaged: the %s at byte %zu are out of order",
					 schema[span->table].name, contents->sections[i].offset);
		if (!span->first)
			latest_start[span->table] = i;
		out->rows[span->table] = span->first + span->count;
		if (out->rows[span->table] > PROFILE_MAX_ROWS)
			return error_set(err, "it has more than %d %s, which is the limit",
					 PROFILE_MAX_ROWS, schema[span->table].name);
	}
	for (size_t i = first; i < end; i++) {
		if (i >= latest_start[contents->sections[i].span.table])
			arrput(out->sections, contents->sections[i]);
	}
	return 0;
}

/* Taking a large table's pages one fault at a time costs more than decoding it. */
static void allocate_rows(struct profile *profile, enum table_id table, size_t count)
{
	schema_resize(profile, table, count);
	if (count * schema[table].row_size < MIN_POPULATED_BYTES)
		return;

	uintptr_t start = roundup((uintptr_t)schema_row(profile, table, 0), getpagesize());
	uintptr_t end = (uintptr_t)schema_row(profile, table, count);
	madvise((void *)start, end - start, MADV_POPULATE_WRITE);
}

static void decompressor_free(ZSTD_DCtx **zstd)
{
	ZSTD_freeDCtx(*zstd);
}

static int decode_sections(const struct stored_segment *segment, bool only_samples,
			   struct profile *profile, struct error *err)
{
	__attribute__((cleanup(decompressor_free))) ZSTD_DCtx *zstd = ZSTD_createDCtx();
	AUTO_ARRAY uint8_t *raw = NULL;

	if (!zstd)
		abort();
	array_for_each(section, segment->sections) {
		enum table_id table = section->span.table;

		if (only_samples && schema[table].life != LIFE_STREAMED)
			continue;
		if (table != TABLE_STRINGS && !section->span.first)
			allocate_rows(profile, table, segment->rows[table]);
		arrsetlen(raw, section->raw_size);

		struct reader in = reader_of(raw, section->raw_size);
		size_t size = ZSTD_decompressDCtx(zstd, raw, section->raw_size, section->frame,
						  section->frame_size);
		if (size != section->raw_size || !columns_decode(&in, &section->span, profile))
			return error_set(err, "damaged: the %s at byte %zu cannot be decoded",
					 schema[table].name, section->offset);
	}
	return 0;
}

static int read_tables(const struct contents *contents, size_t index, bool only_samples,
		       struct profile *profile, struct error *err)
{
	__attribute__((cleanup(stored_segment_clear))) struct stored_segment segment = { 0 };

	if (find_segment(contents, index, &segment, err) < 0)
		return -1;
	return decode_sections(&segment, only_samples, profile, err);
}

static int read_segment(const struct contents *contents, size_t index, struct profile *profile,
			struct error *err)
{
	if (read_tables(contents, index, false, profile, err) < 0)
		return -1;
	return profile_validate(profile, err) < 0 ? error_wrap(err, "damaged") : 0;
}

/* Room that is never used costs nothing, whereas a table that grows is copied. */
static void reserve_stacks(const struct contents *contents, struct profile *sum)
{
	size_t count = 0;

	array_for_each(section, contents->sections)
		count += section->span.table == TABLE_STACKS ? section->span.count : 0;
	arrsetcap(sum->stacks, MIN(count, PROFILE_MAX_ROWS));
}

/* Only one segment at a time is in memory beside the sum. */
static int merge_later_segments(const struct contents *contents, size_t count, struct profile *sum,
				struct error *err)
{
	struct merge merge = merge_begin(sum);

	reserve_stacks(contents, sum);
	for (size_t index = 1; index < count; index++) {
		AUTO(profile) *next = profile_new();

		if (read_segment(contents, index, next, err) < 0)
			return -1;
		merge_add_segment(&merge, next);
	}
	return merge_end(&merge, err) < 0 ? error_wrap(err, "cannot merge its segments") : 0;
}

static int read_segments(const struct contents *contents, size_t count, struct profile **out,
			 struct error *err)
{
	AUTO(profile) *sum = profile_new();

	if (read_segment(contents, 0, sum, err) < 0 ||
	    (count > 1 && merge_later_segments(contents, count, sum, err) < 0))
		return -1;
	*out = TAKE(sum);
	return 0;
}

int format_read(const struct file_bytes *file, struct profile **out, struct error *err)
{
	AUTO_CONTENTS struct contents contents = { 0 };

	if (list_sections(file, &contents, err) < 0 ||
	    read_segments(&contents, arrlenu(contents.segment_ends), out, err) < 0)
		return -1;
	if (!contents.is_finished)
		profile_add_note(
			*out,
			"This file is unfinished: it lacks the last samples, source lines, inlined functions and code.");
	return 0;
}

int format_read_segments(const struct file_bytes *file, size_t count, struct profile **out,
			 struct error *err)
{
	AUTO_CONTENTS struct contents contents = { 0 };

	if (list_sections(file, &contents, err) < 0)
		return -1;
	return read_segments(&contents, count, out, err);
}

int format_read_samples(const struct file_bytes *file, size_t segment, struct profile *profile,
			struct error *err)
{
	AUTO_CONTENTS struct contents contents = { 0 };

	if (list_sections(file, &contents, err) < 0)
		return -1;
	return read_tables(&contents, segment, true, profile, err);
}
