/*
 * Reads a file on a FUSE mount that admits only its own user, as those of AppImage and sshfs do.
 *
 * To be admitted is to become that user so wholly that they can signal us. The file's server is
 * theirs too, and may never answer. So a child process runs both risks, and copies the file to
 * memory. The copy then serves like any other file, which a descriptor of the original would not:
 * even fstat() on that is refused.
 *
 * A copier bounds what that can cost. It waits in vain only once for each mount, and the copies
 * that are open share one budget of bytes.
 */
#pragma once

#include <sys/stat.h>

#include "base/identity.h"

/* Opens a file for reading and describes it, or returns -1. */
typedef int file_opener_fn(int root_fd, const char *path, struct stat *status);

struct copy_limits {
	uint64_t open_bytes; /* of all open copies together */
	int wait_ms;	     /* for one copy */
};

struct copy_request {
	const struct identity *who;
	file_opener_fn *open_file; /* is called as `who`, with the next two */
	int root_fd;
	const char *path;
	dev_t mount; /* the device number of the mount that the path leads into */
};

struct mount_copier;

struct mount_copier *mount_copier_new(struct copy_limits limits);

/* Another reference to the same copier. Each is freed by its holder. */
struct mount_copier *mount_copier_share(struct mount_copier *copier);
void mount_copier_free(struct mount_copier *copier);
DEFINE_AUTO(mount_copier)

/*
 * A descriptor of a copy of the file, or -1; `status` describes the original. The copy counts
 * against the budget until that very descriptor is closed.
 */
int mount_copier_copy(struct mount_copier *copier, const struct copy_request *request,
		      struct stat *status);

/* Whether the descriptor is one of those. */
bool mount_copier_made(const struct mount_copier *copier, int fd);
