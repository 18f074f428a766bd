/*
 * Someone's view of the file system: a root folder and a user's rights. Every path that a profiled
 * process or a recording supplies is opened through one. It outlives its process.
 */
#pragma once

#include <sys/stat.h>

#include "base/identity.h"

struct file_access;

/* Takes `root_fd`, and copies `who`, which is NULL for our own rights. */
struct file_access *file_access_new(int root_fd, const struct identity *who);
struct file_access *file_access_at(const char *root, const struct identity *who);

/* Another reference to the same view. Each is freed by its holder. */
struct file_access *file_access_share(struct file_access *access);
void file_access_free(struct file_access *access);
DEFINE_AUTO(file_access)

/* From now on, copies from private mounts count against the limits that `other` has. */
void file_access_share_limits(struct file_access *access, const struct file_access *other);

/* Whether an open file is such a copy. */
bool file_access_is_copy(const struct file_access *access, int fd);

bool file_access_equals(const struct file_access *a, const struct file_access *b);
bool file_access_shares_root(const struct file_access *a, const struct file_access *b);

/* Whether an open file lies on the mount that holds the root. */
bool file_access_shares_mount(const struct file_access *access, int fd);

/* Opens a regular file for reading; neither links nor ".." lead out of the root. Or -1. */
int file_access_open(const struct file_access *access, const char *path);

/* The same. A file on a user's private mount is opened as a copy; `status` is the original's. */
int file_access_open_described(const struct file_access *access, const char *path,
			       struct stat *status);

/* An O_PATH descriptor of whatever the path names, or -1. */
int file_access_locate(const struct file_access *access, const char *path);

/* Opens, with our own rights, the regular file that a link in /proc stands for. Or -1. */
int file_open_proc_link(int folder_fd, const char *name);

/* `name` if it is absolute, else `name` in the folder of the file `path`. To be freed. */
char *path_beside(const char *path, const char *name);

/* A mapping's path less the " (deleted)" that the kernel may have added. To be freed. */
char *path_without_deleted(const char *path);
