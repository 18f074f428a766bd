/*
 * Writing and reading a saved profile, whose layout docs/file-format.md describes. A file holds one
 * or more segments, each a profile of its own, and reading it merges them.
 */
#pragma once

#include "base/file.h"
#include "base/identity.h"
#include "profile/profile.h"

#define FORMAT_MAGIC                                                                               \
	"\x89"                                                                                     \
	"BPFPROF"
#define COMMIT_TAG "DONE"  /* a section that says the profile so far is whole */
#define DIVIDER_TAG "NEXT" /* a section that ends one segment and begins the next */

enum {
	FORMAT_VERSION = 2,
	OLDEST_FORMAT_VERSION = 1,
	MAX_SECTION_BYTES = 16 << 20, /* once decompressed */
	MAX_EXPANSION = 256,	      /* bytes of memory for each stored byte of a section */
};

struct file_header {
	char magic[8];
	uint64_t version;
	uint64_t final_size; /* 0 until the file is finished */
};

/* Followed by the stored bytes, then by a checksum of both that is seeded with the one before. */
struct section_header {
	char tag[4];
	uint32_t first_row; /* how many the table has so far, or 0 to start it again */
	uint32_t row_count;
	uint32_t stored_size;
};

struct format_writer;

/* `fd` is an empty file, and stays the caller's. `user` is whose it is, or NULL for ours. */
struct format_writer *format_writer_new(int fd, const struct identity *user);
void format_writer_free(struct format_writer *writer);
DEFINE_AUTO(format_writer)

/*
 * Each appends what is new in the current segment's profile. The second says that the segment is
 * closed, and that the next call will be for another; the third, that it was the last. A failure
 * sets errno and leaves the file as it was, so that the call can be made again.
 */
int format_append(struct format_writer *writer, const struct profile *profile);
int format_end_segment(struct format_writer *writer, const struct profile *profile);
int format_finish(struct format_writer *writer, const struct profile *profile);

/* After a successful append: forgets the samples and branch records, which the file now holds. */
void format_drop_samples(struct format_writer *writer, struct profile *profile);

/*
 * Reads back what only the file holds: the rows dropped from the current segment, into `profile`,
 * and the segments before it, merged, or NULL if there are none. Nothing may be appended later.
 */
int format_read_back(const struct format_writer *writer, struct profile *profile,
		     struct profile **earlier, struct error *err);

bool format_has_magic(const struct file_bytes *file);

/* Gives a valid profile or an error, whatever the bytes are. */
int format_read(const struct file_bytes *file, struct profile **out, struct error *err);

/* The same for only the first `count` segments, of which there must be at least one. */
int format_read_segments(const struct file_bytes *file, size_t count, struct profile **out,
			 struct error *err);

/* Reads only a segment's samples and branch records into a new profile, without validating them. */
int format_read_samples(const struct file_bytes *file, size_t segment, struct profile *profile,
			struct error *err);
