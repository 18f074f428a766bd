/*
 * Reads a file on a FUSE mount that admits only its own user, as those of AppImage and sshfs do.
 *
 * To be admitted is to become that user so wholly that they can signal us. The file's server is
 * theirs too, and may never answer. So a child process runs both risks, and copies the file to
 * memory. The copy then serves like any other file, which a descriptor of the original would not:
 * even fstat() on that is refused.
 */
#pragma once

#include <sys/stat.h>

#include "base/identity.h"

/* Opens a file for reading and describes it, or returns -1. */
typedef int file_opener_fn(int root_fd, const char *path, struct stat *status);

/*
 * Calls `open_file` as `who`, and returns a descriptor of a copy of what it opened; `status`
 * describes the original. Returns -1 if that fails, or takes too long, or the file is too large.
 */
int private_mount_copy(const struct identity *who, file_opener_fn *open_file, int root_fd,
		       const char *path, struct stat *status);
