#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Leaves room for one byte after the last. */
static char *read_to_end(int fd, size_t *size)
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
	}
}

int file_load(int fd, struct file_bytes *out, struct error *err)
{
	struct stat status;

	*out = (struct file_bytes){ 0 };
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
		void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

		if (mapped != MAP_FAILED) {
			*out = (struct file_bytes){ mapped, status.st_size, true };
			return 0;
		}
	}
	out->data = (const uint8_t *)read_to_end(fd, &out->size);
	return out->data ? 0 : error_from_errno(err, "cannot read");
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
	char *text = fd < 0 ? NULL : read_to_end(fd, &size);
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
