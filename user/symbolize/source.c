#include "symbolize/source.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/file_access.h"

uint32_t source_hash_line(const char *line)
{
	uint64_t hash = 0;

	while (*line) {
		char packed[256];
		size_t size = 0;

		for (; *line && size < sizeof(packed); line++) {
			packed[size] = *line;
			size += *line != ' ' && (*line < '\t' || *line > '\r');
		}
		if (size)
			hash = XXH3_64bits_withSeed(packed, size, hash);
	}
	return hash;
}

static void split_lines(struct source *source, size_t size)
{
	char *at = source->bytes, *end = at + size;

	*end = '\0';
	if (text_starts_with(at, "\xef\xbb\xbf"))
		at += 3;
	while (at < end) {
		char *stop = memchr(at, '\n', end - at) ?: end;

		stop[stop > at && stop[-1] == '\r' ? -1 : 0] = '\0';
		arrput(source->lines, at);
		arrput(source->hashes, source_hash_line(at));
		at = stop + 1;
	}
}

struct source *source_read(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_BYTES)
		return NULL;

	/* Not mapped, since an editor may shorten the file at any moment. */
	AUTO(source) *source = NEW(struct source);
	source->bytes = xmalloc(status.st_size + 1);
	if (pread(fd, source->bytes, status.st_size, 0) != status.st_size)
		return NULL;
	source->mtime_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
	split_lines(source, status.st_size);
	return TAKE(source);
}

struct source *source_open(const char *path, const struct identity *user)
{
	AUTO(file_access) *access = file_access_at("/", user);
	AUTO_FREE char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *absolute = xasprintf("%s/%s", folder ?: "", path);
	AUTO_FD int fd = file_access_open(access, absolute);

	return source_read(fd);
}

void source_free(struct source *source)
{
	if (!source)
		return;
	arrfree(source->lines);
	arrfree(source->hashes);
	free(source->bytes);
	free(source);
}
