/* A source file as lines, and the hash by which a profile remembers each. */
#pragma once

#include "base/array.h"
#include "base/identity.h"

enum {
	MAX_SOURCE_BYTES = 64 << 20
};

struct source {
	char **lines; /* growable array; line 1 is first. Without line ends, and not yet printable
		       */
	uint32_t *hashes; /* one for each line */
	uint64_t mtime_ns;
	char *bytes;
};

/* Each gives NULL unless it is a regular file within the limit. A negative `fd` gives NULL. */
struct source *source_read(int fd);
struct source *source_open(const char *path, const struct identity *user);

void source_free(struct source *source);
DEFINE_AUTO(source)

/* White space does not count, so that neither new line ends nor new indentation is an edit. */
uint32_t source_hash_line(const char *line);
