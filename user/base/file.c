#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
	MAX_PIPED_IN_MEMORY = 8 << 20
};

/* `limit` is a large power of two, or SIZE_MAX. Leaves room for one byte after the last. */
static char *read_up_to(int fd, size_t limit, size_t *size)
{
	size_t capacity = 16 << 10;
	AUTO_FREE char *bytes = xmalloc(capacity);

	for (*size = 0;;) {
		ssize_t got = read(fd, bytes + *size, capacity - *size);

		if (got == 0)
			return TAKE(bytes);
		if (got < 0 && errno != EINTR)
			return NULL;
		*size += MAX(got, 0);
		if (*size == capacity)
			bytes = xrealloc(bytes, capacity *= 2);
		if (*size == limit)
			return TAKE(bytes);
	}
}

static bool map_whole(int fd, struct file_bytes *out)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return false;

	void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapped != MAP_FAILED)
		*out = (struct file_bytes){ mapped, status.st_size, true };
	return mapped != MAP_FAILED;
}

/* Copies the full `buffer`, and then the rest of `fd`, to a file without a name, and maps that. */
static int spill(int fd, char *buffer, struct file_bytes *out, struct error *err)
{
	const char *folder = getenv("TMPDIR") ?: P_tmpdir;
	AUTO_FD int copy = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	for (ssize_t got = MAX_PIPED_IN_MEMORY; got;
	     got = TEMP_FAILURE_RETRY(read(fd, buffer, MAX_PIPED_IN_MEMORY))) {
		if (got < 0)
			return error_from_errno(err, "cannot read");
		if (copy < 0 || file_write_all(copy, buffer, got) < 0)
			return error_from_errno(
				err, "cannot keep a copy in %s (TMPDIR names another folder)",
				folder);
	}
	return map_whole(copy, out) ? 0 : error_from_errno(err, "cannot map its copy");
}

int file_load(int fd, struct file_bytes *out, struct error *err)
{
	size_t size;

	*out = (struct file_bytes){ 0 };
	if (map_whole(fd, out))
		return 0;

	AUTO_FREE char *bytes = read_up_to(fd, MAX_PIPED_IN_MEMORY, &size);
	if (!bytes)
		return error_from_errno(err, "cannot read");
	if (size == MAX_PIPED_IN_MEMORY)
		return spill(fd, bytes, out, err);
	*out = (struct file_bytes){ (const uint8_t *)TAKE(bytes), size, false };
	return 0;
}

void file_unload(struct file_bytes *bytes)
{
	if (bytes->is_mapped)
		munmap((void *)bytes->data, bytes->size);
	else
		free((void *)bytes->data);
	*bytes = (struct file_bytes){ 0 };
}

char *file_read_text(const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	size_t size;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *text = fd < 0 ? NULL : read_up_to(fd, SIZE_MAX, &size);
	if (text)
		text[size - (size && text[size - 1] == '\n')] = '\0';
	return text;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

		if (wrote < 0 && errno != EINTR)
			return -1;
		done += MAX(wrote, 0);
	}
	return 0;
}
