/* Whole files as bytes. */
#pragma once

#include "base/error.h"

struct file_bytes {
	const uint8_t *data;
	size_t size;
	bool is_mapped;
};

/*
 * Maps a regular file, and reads anything else to its end: a pipe, or a file in /proc. More than a
 * few megabytes of those go to a temporary file, so that they need not stay in memory.
 */
int file_load(int fd, struct file_bytes *out, struct error *err);
void file_unload(struct file_bytes *bytes);
#define AUTO_FILE_BYTES __attribute__((cleanup(file_unload)))

/* The text of a file in /proc or /sys less its last newline, to be freed; NULL, with errno. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1);

/* Writes every byte, or returns -1 with errno set. */
int file_write_all(int fd, const void *bytes, size_t size);
