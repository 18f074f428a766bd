#include <errno.h>
#include <string.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/log.h"
#include "profile/validate.h"
#include "store/columns.h"
#include "store/format.h"

enum {
	SECTION_BYTES = 1 << 20, /* of rows in memory */
	WRITE_BYTES = 256 << 10,
	MIN_BLOCK_BYTES = 512, /* fewer do not repay an entropy table of their own */
	COMPRESSION_LEVEL = 3,
};

/* What the file holds. */
struct file_progress {
	uint64_t size, checksum;
	size_t ended_segments;
	size_t rows[TABLE_COUNT]; /* of the current segment */
};

/* How much is complete once a write has been made. */
enum write_extent {
	EXTENT_SO_FAR,
	EXTENT_SEGMENT,
	EXTENT_FILE,
};

struct format_writer {
	int fd;
	const struct identity *user;
	ZSTD_CCtx *zstd;
	struct file_progress progress;
	size_t dropped[TABLE_COUNT]; /* rows that are in the file and no longer in memory */
	struct encoded encoded;
	uint8_t *pending; /* growable array of bytes to be written */
};

struct format_writer *format_writer_new(int fd, const struct identity *user)
{
	struct format_writer *writer = NEW(struct format_writer);

	writer->fd = fd;
	writer->user = user;
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd)
		abort();
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	return writer;
}

void format_writer_free(struct format_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	arrfree(writer->encoded.bytes);
	arrfree(writer->encoded.breaks);
	arrfree(writer->pending);
	free(writer);
}

static void put(struct format_writer *writer, const void *bytes, size_t size)
{
	memcpy(arraddnptr(writer->pending, size), bytes, size);
}

static int write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
	return lseek(fd, offset, SEEK_SET) < 0 ? -1 : file_write_all(fd, bytes, size);
}

static int write_pending(struct format_writer *writer)
{
	if (write_at(writer->fd, writer->progress.size, writer->pending, arrlenu(writer->pending)) <
	    0)
		return -1;
	writer->progress.size += arrlenu(writer->pending);
	arrclear(writer->pending);
	return 0;
}

static void compress_block(struct format_writer *writer, size_t start, size_t end,
			   ZSTD_EndDirective how)
{
	ZSTD_inBuffer in = { writer->encoded.bytes, end, start };

	for (size_t left = 1; left;) {
		arrsetcap(writer->pending, arrlenu(writer->pending) + ZSTD_CStreamOutSize());

		ZSTD_outBuffer out = { writer->pending, arrcap(writer->pending),
				       arrlenu(writer->pending) };
		left = ZSTD_compressStream2(writer->zstd, &out, &in, how);
		if (ZSTD_isError(left))
			abort(); /* only for want of memory */
		arrsetlen(writer->pending, out.pos);
	}
}

static void compress_encoded(struct format_writer *writer)
{
	size_t size = arrlenu(writer->encoded.bytes), start = 0;

	ZSTD_CCtx_setPledgedSrcSize(writer->zstd, size);
	array_for_each(end, writer->encoded.breaks) {
		if (*end - start >= MIN_BLOCK_BYTES && *end < size) {
			compress_block(writer, start, *end, ZSTD_e_flush);
			start = *end;
		}
	}
	compress_block(writer, start, size, ZSTD_e_end);
}

/* Completes the section whose header was left blank at `start` in the pending bytes. */
static void seal_section(struct format_writer *writer, size_t start, const char *tag,
			 const struct row_span *span)
{
	size_t size = arrlenu(writer->pending) - start;
	struct section_header header = { .first_row = span->first,
					 .row_count = span->count,
					 .stored_size = size - sizeof(header) };
	uint64_t *checksum = &writer->progress.checksum;

	memcpy(header.tag, tag, sizeof(header.tag));
	memcpy(writer->pending + start, &header, sizeof(header));
	*checksum = XXH3_64bits_withSeed(writer->pending + start, size, *checksum);
	put(writer, checksum, sizeof(*checksum));
}

static void put_rows(struct format_writer *writer, const struct profile *profile,
		     const struct row_span *span)
{
	size_t start = arraddnindex(writer->pending, sizeof(struct section_header));

	arrclear(writer->encoded.bytes);
	arrclear(writer->encoded.breaks);
	columns_encode(profile, span, writer->dropped, &writer->encoded);
	compress_encoded(writer);

	/* Padding keeps within half the readers' limit, which leaves later rows room to grow. */
	size_t memory = arrlenu(writer->encoded.bytes) + span->count * schema[span->table].row_size;
	while (arrlenu(writer->pending) - start < 2 * memory / MAX_EXPANSION)
		arrput(writer->pending, 0);
	seal_section(writer, start, schema[span->table].tag, span);
}

/* How many of the rows from `first` up to `end` go into one section. */
static size_t rows_that_fit(const struct profile *profile, enum table_id table, size_t first,
			    size_t end)
{
	size_t count = 0;

	if (table != TABLE_STRINGS)
		return MIN(end - first, SECTION_BYTES / schema[table].row_size);
	for (size_t bytes = 0; first + count < end && bytes < SECTION_BYTES; count++)
		bytes += intern_size(profile->strings, first + count) + 1;
	return count;
}

static int write_table(struct format_writer *writer, const struct profile *profile,
		       enum table_id table, bool is_closed)
{
	size_t *written = &writer->progress.rows[table];
	size_t end = writer->dropped[table] + schema_row_count(profile, table);
	bool starts_again = *written && (schema[table].life == LIFE_RESTATED ||
					 (schema[table].life == LIFE_REFINED && is_closed));

	if (starts_again)
		*written = 0;
	for (; starts_again || *written < end; starts_again = false) {
		struct row_span span = { table, *written,
					 rows_that_fit(profile, table, *written, end) };

		put_rows(writer, profile, &span);
		*written += span.count;
		if (arrlenu(writer->pending) >= WRITE_BYTES && write_pending(writer) < 0)
			return -1;
	}
	return 0;
}

static void put_mark(struct format_writer *writer, const char *tag)
{
	seal_section(writer, arraddnindex(writer->pending, sizeof(struct section_header)), tag,
		     &(struct row_span){ 0 });
}

static int write_tables(struct format_writer *writer, const struct profile *profile,
			enum write_extent extent)
{
	struct file_header header = { .version = FORMAT_VERSION };

	/* Every profile has a string, so a segment of which none is written has yet to begin. */
	memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
	if (!writer->progress.size)
		put(writer, &header, sizeof(header));
	else if (!writer->progress.rows[TABLE_STRINGS])
		put_mark(writer, DIVIDER_TAG);
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (write_table(writer, profile, table, extent != EXTENT_SO_FAR) < 0)
			return -1;
	}
	put_mark(writer, COMMIT_TAG);
	if (write_pending(writer) < 0)
		return -1;
	header.final_size = writer->progress.size;
	return extent == EXTENT_FILE ? write_at(writer->fd, 0, &header, sizeof(header)) : 0;
}

/* The user's private FUSE mount lets root write to an open file, but not shorten it. */
static void cut_off_failed_write(const struct format_writer *writer)
{
	AS_IDENTITY(writer->user, IDENTITY_WHOLE);

	if (ftruncate(writer->fd, writer->progress.size) < 0)
		log_debug("cannot take back a failed write: %s", strerror(errno));
}

static int write_or_undo(struct format_writer *writer, const struct profile *profile,
			 enum write_extent extent)
{
	struct file_progress before = writer->progress;

	if (write_tables(writer, profile, extent) == 0)
		return 0;

	int cause = errno;
	writer->progress = before;
	arrclear(writer->pending);
	cut_off_failed_write(writer);
	errno = cause;
	return -1;
}

int format_append(struct format_writer *writer, const struct profile *profile)
{
	return write_or_undo(writer, profile, EXTENT_SO_FAR);
}

int format_end_segment(struct format_writer *writer, const struct profile *profile)
{
	if (write_or_undo(writer, profile, EXTENT_SEGMENT) < 0)
		return -1;
	writer->progress.ended_segments++;
	memset(writer->progress.rows, 0, sizeof(writer->progress.rows));
	memset(writer->dropped, 0, sizeof(writer->dropped));
	return 0;
}

int format_finish(struct format_writer *writer, const struct profile *profile)
{
	return write_or_undo(writer, profile, EXTENT_FILE);
}

void format_drop_samples(struct format_writer *writer, struct profile *profile)
{
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (schema[table].life == LIFE_STREAMED) {
			writer->dropped[table] += schema_row_count(profile, table);
			schema_resize(profile, table, 0);
		}
	}
}

static int restore_samples(const struct format_writer *writer, const struct file_bytes *file,
			   struct profile *profile, struct error *err)
{
	size_t sample_count = writer->dropped[TABLE_SAMPLES],
	       record_count = writer->dropped[TABLE_BRANCH_RECORDS];
	AUTO(profile) *saved = profile_new();

	if (format_read_samples(file, writer->progress.ended_segments, saved, err) < 0)
		return -1;
	if (arrlenu(saved->samples) < sample_count || arrlenu(saved->branch_records) < record_count)
		return error_set(err, "another program has shortened it");

	/* What is still in memory may or may not have reached the file. */
	arrsetlen(saved->samples, sample_count);
	arrsetlen(saved->branch_records, record_count);
	array_for_each(sample, profile->samples) {
		sample->first_record += record_count;
		arrput(saved->samples, *sample);
	}
	array_for_each(record, profile->branch_records)
		arrput(saved->branch_records, *record);
	arrfree(profile->samples);
	arrfree(profile->branch_records);
	profile->samples = TAKE(saved->samples);
	profile->branch_records = TAKE(saved->branch_records);
	return profile_validate(profile, err);
}

int format_read_back(const struct format_writer *writer, struct profile *profile,
		     struct profile **earlier, struct error *err)
{
	size_t earlier_count = writer->progress.ended_segments;
	bool has_dropped = writer->dropped[TABLE_SAMPLES] > 0;
	AUTO_FILE_BYTES struct file_bytes file = { 0 };

	*earlier = NULL;
	if (!earlier_count && !has_dropped)
		return 0;
	if (file_load(writer->fd, &file, err) < 0 ||
	    (has_dropped && restore_samples(writer, &file, profile, err) < 0))
		return -1;
	return earlier_count ? format_read_segments(&file, earlier_count, earlier, err) : 0;
}
