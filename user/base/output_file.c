#include "base/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/array.h"

#define PARTIAL_SUFFIX ".partial"

enum {
	MAX_LINKS = 40, /* as in the kernel */
	MAX_PARTIAL_FILES = 10000,
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 5000,
};

struct output_file {
	const struct identity *user;
	char *path; /* as it was given, for messages */

	/* Where the path led. Holding the folder open keeps links from being swapped in later. */
	int dir_fd;
	char *real_path;
	const char *name; /* the last part of that */

	int fd;
	FILE *stream;
	char *partial_path;
	const char *partial_name; /* the last part of that; NULL once it is not ours to remove */
};

static uid_t owner_of(const struct output_file *file)
{
	return file->user && geteuid() == 0 ? file->user->uid : geteuid();
}

/* Replaces the part of real_path that `name` starts with by the target of the link at `fd`. */
static int substitute_link(struct output_file *file, int fd, size_t name_length)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(fd, "", target, sizeof(target) - 1);

	if (length < 0)
		return -1;
	target[length] = '\0';

	AUTO_FREE char *before = file->real_path;
	int kept = target[0] == '/' ? 0 : file->name - before;
	file->real_path = xasprintf("%.*s%s%s", kept, before, target, file->name + name_length);
	file->name = file->real_path + kept;
	return 0;
}

static int enter(struct output_file *file, int dir_fd, size_t name_length)
{
	fd_cleanup(&file->dir_fd);
	file->dir_fd = dir_fd;
	file->name += name_length + strspn(file->name + name_length, "/");
	return dir_fd < 0 ? -1 : 0;
}

/* Follows the path a part at a time, since the kernel would follow anybody's links. */
static int find_folder(struct output_file *file, struct error *err)
{
	if (enter(file, open(file->path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC), 0) < 0)
		return error_set(err, "%s", strerror(errno));
	for (int links = 0; links <= MAX_LINKS;) {
		if (file->name[0] == '/' && enter(file, open("/", O_PATH | O_CLOEXEC), 0) < 0)
			return error_set(err, "%s", strerror(errno));

		size_t length = strcspn(file->name, "/");
		bool is_last = !file->name[length];
		AUTO_FREE char *part = xasprintf("%.*s", (int)length, file->name);
		AUTO_FD int fd =
			openat(file->dir_fd, length ? part : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat status;

		if (fd < 0 || fstat(fd, &status) < 0)
			return is_last && errno == ENOENT ? 0
							  : error_set(err, "%s", strerror(errno));
		if (S_ISLNK(status.st_mode)) {
			if (status.st_uid != 0 && status.st_uid != owner_of(file))
				return error_set(err, "%s is another user's symbolic link", part);
			if (substitute_link(file, fd, length) < 0)
				return error_set(err, "%s", strerror(errno));
			links++;
		} else if (is_last) {
			return S_ISREG(status.st_mode) ? 0
						       : error_set(err, "it is not a regular file");
		} else {
			enter(file, TAKE_FD(fd), length);
		}
	}
	return error_set(err, "%s", strerror(ELOOP));
}

static struct output_file *file_new(const char *path, const struct identity *user)
{
	struct output_file *file = NEW(struct output_file);

	*file = (struct output_file){ .user = user,
				      .path = xstrdup(path),
				      .dir_fd = -1,
				      .real_path = xstrdup(path),
				      .fd = -1 };
	file->name = file->real_path;
	return file;
}

/* In a folder such as /tmp, renaming would fail only when all the work had been done. */
static bool is_shielded(const struct output_file *file)
{
	struct stat folder, earlier;
	uid_t us = owner_of(file);

	return us != 0 && fstat(file->dir_fd, &folder) == 0 && (folder.st_mode & S_ISVTX) &&
	       folder.st_uid != us &&
	       fstatat(file->dir_fd, file->name, &earlier, AT_SYMLINK_NOFOLLOW) == 0 &&
	       earlier.st_uid != us;
}

static int create_partial(struct output_file *file, struct error *err)
{
	if (is_shielded(file))
		return error_set(err, "it belongs to another user");
	for (int number = 1; number <= MAX_PARTIAL_FILES; number++) {
		free(file->partial_path);
		file->partial_path =
			number == 1 ? xasprintf("%s" PARTIAL_SUFFIX, file->real_path)
				    : xasprintf("%s.%d" PARTIAL_SUFFIX, file->real_path, number);

		const char *name = file->partial_path + (file->name - file->real_path);
		file->fd = openat(file->dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (file->fd >= 0) {
			/* O_EXCL keeps writers apart; the lock only marks the file as live. */
			flock(file->fd, LOCK_EX | LOCK_NB);
			file->partial_name = name;
			return 0;
		}
		if (errno != EEXIST)
			break;
	}
	return error_set(err, "%s", strerror(errno));
}

int output_file_open(const char *path, const struct identity *user, struct output_file **out,
		     struct error *err)
{
	AUTO(output_file) *file = file_new(path, user);
	AS_IDENTITY(user, IDENTITY_WHOLE);

	if (find_folder(file, err) < 0 || create_partial(file, err) < 0)
		return error_wrap(err, "cannot write %s", path);
	*out = TAKE(file);
	return 0;
}

void output_file_free(struct output_file *file)
{
	if (!file)
		return;
	if (file->partial_name) {
		AS_IDENTITY(file->user, IDENTITY_WHOLE);

		unlinkat(file->dir_fd, file->partial_name, 0);
	}
	if (file->stream)
		fclose(file->stream);
	else
		fd_cleanup(&file->fd);
	fd_cleanup(&file->dir_fd);
	free(file->path);
	free(file->real_path);
	free(file->partial_path);
	free(file);
}

int output_file_fd(const struct output_file *file)
{
	return file->fd;
}

FILE *output_file_stream(struct output_file *file)
{
	if (!file->stream && !(file->stream = fdopen(file->fd, "w")))
		abort(); /* only for want of memory */
	return file->stream;
}

/*
 * Keeps two writers that finish together from losing one's file between their renames. Anybody can
 * hold a lock on a shared folder, so the wait is short. Closing the result ends the lock.
 */
static int lock_folder(int dir_fd)
{
	int fd = openat(dir_fd, ".", O_RDONLY | O_CLOEXEC);

	for (int try = 0;
	     try < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; try++)
		usleep(LOCK_PAUSE_US);
	return fd;
}

int output_file_commit(struct output_file *file, enum earlier_file earlier, struct error *err)
{
	if (file->stream && (fflush(file->stream) != 0 || ferror(file->stream)))
		return error_from_errno(err, "cannot write %s", file->path);

	AS_IDENTITY(file->user, IDENTITY_WHOLE);
	int dir_fd = file->dir_fd;
	UNUSED AUTO_FD int lock = earlier == EARLIER_KEPT ? lock_folder(dir_fd) : -1;
	AUTO_FREE char *old_name = xasprintf("%s.old", file->name);

	/* The earlier file keeps its name if ours has been removed meanwhile. */
	if (faccessat(dir_fd, file->partial_name, F_OK, AT_EACCESS) < 0)
		return error_from_errno(err, "cannot rename %s", file->partial_path);
	if (earlier == EARLIER_KEPT && renameat(dir_fd, file->name, dir_fd, old_name) < 0 &&
	    errno != ENOENT)
		return error_from_errno(err, "cannot move %s to %s", file->path, old_name);
	if (renameat(dir_fd, file->partial_name, dir_fd, file->name) < 0)
		return error_from_errno(err, "cannot rename %s", file->partial_path);
	file->partial_name = NULL;
	return 0;
}

const char *output_file_abandon(struct output_file *file)
{
	file->partial_name = NULL;
	return file->partial_path;
}

static int may_be_partial(const struct dirent *entry)
{
	return strstr(entry->d_name, PARTIAL_SUFFIX) != NULL;
}

static bool is_partial_name(const char *name, const char *final_name)
{
	size_t length = strlen(final_name);

	if (strncmp(name, final_name, length) != 0 || name[length] != '.')
		return false;

	size_t digits = strspn(name + length + 1, "0123456789");
	return strcmp(name + length + (digits ? digits + 1 : 0), PARTIAL_SUFFIX) == 0;
}

/* An empty file may be one whose writer is about to lock it, and holds nothing anyway. */
static bool is_left_over(int dir_fd, const char *name)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode) ||
	    !status.st_size)
		return false;

	AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
}

char **output_file_leftovers(const char *path, const struct identity *user)
{
	AUTO(output_file) *file = file_new(path, user);
	AS_IDENTITY(user, IDENTITY_WHOLE);
	char **leftovers = NULL;
	struct error ignored;

	if (find_folder(file, &ignored) < 0)
		return NULL;

	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(file->dir_fd, ".", &entries, may_be_partial, alphasort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];

		if (is_partial_name(entry->d_name, file->name) &&
		    is_left_over(file->dir_fd, entry->d_name))
			arrput(leftovers, xasprintf("%s%s", file->real_path,
						    entry->d_name + strlen(file->name)));
	}
	return leftovers;
}
