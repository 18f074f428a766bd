#include "binary/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "binary/private_mount.h"

static const struct copy_limits copy_limits = { .open_bytes = UINT64_C(2) << 30, .wait_ms = 10000 };

struct file_access {
	unsigned references;
	int root_fd;
	struct statx root;
	bool has_identity;
	struct identity who;
	struct mount_copier *copier;
};

struct file_access *file_access_new(int root_fd, const struct identity *who)
{
	struct file_access *access = NEW(struct file_access);

	access->references = 1;
	access->root_fd = root_fd;
	access->copier = mount_copier_new(copy_limits);
	statx(root_fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &access->root);
	if (who) {
		access->has_identity = true;
		access->who = (struct identity){ who->uid, who->gid, NULL };
		array_for_each(group, who->groups)
			arrput(access->who.groups, *group);
	}
	return access;
}

struct file_access *file_access_at(const char *root, const struct identity *who)
{
	return file_access_new(open(root, O_PATH | O_DIRECTORY | O_CLOEXEC), who);
}

struct file_access *file_access_share(struct file_access *access)
{
	access->references++;
	return access;
}

void file_access_free(struct file_access *access)
{
	if (!access || --access->references)
		return;
	fd_cleanup(&access->root_fd);
	arrfree(access->who.groups);
	mount_copier_free(access->copier);
	free(access);
}

void file_access_share_limits(struct file_access *access, const struct file_access *other)
{
	UNUSED AUTO(mount_copier) *former = access->copier;

	access->copier = mount_copier_share(other->copier);
}

bool file_access_is_copy(const struct file_access *access, int fd)
{
	return mount_copier_made(access->copier, fd);
}

bool file_access_shares_root(const struct file_access *a, const struct file_access *b)
{
	return a->root.stx_mnt_id == b->root.stx_mnt_id && a->root.stx_ino == b->root.stx_ino;
}

bool file_access_shares_mount(const struct file_access *access, int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) == 0 &&
	       status.stx_mnt_id == access->root.stx_mnt_id;
}

bool file_access_equals(const struct file_access *a, const struct file_access *b)
{
	size_t groups = arrlenu(a->who.groups);

	return file_access_shares_root(a, b) && a->has_identity == b->has_identity &&
	       a->who.uid == b->who.uid && a->who.gid == b->who.gid &&
	       groups == arrlenu(b->who.groups) &&
	       (!groups || memcmp(a->who.groups, b->who.groups, groups * sizeof(gid_t)) == 0);
}

/*
 * Takes an O_PATH descriptor, whose opening neither blocked nor woke a device. Empty files are
 * refused too: those of /proc claim to be, and reading some of them has effects.
 */
static int reopen_if_regular(int path_fd, struct stat *status)
{
	AUTO_FD int fd = path_fd;

	if (fd < 0 || fstat(fd, status) < 0 || !S_ISREG(status->st_mode) || !status->st_size)
		return -1;

	/* O_NONBLOCK: do not wait for the holder of a lease. */
	AUTO_FREE char *link = xasprintf("/proc/thread-self/fd/%d", fd);
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int locate_under(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

static int open_under(int root_fd, const char *path, struct stat *status)
{
	return reopen_if_regular(locate_under(root_fd, path), status);
}

static const struct identity *user_of(const struct file_access *access)
{
	return access->has_identity ? &access->who : NULL;
}

int file_access_locate(const struct file_access *access, const char *path)
{
	AS_IDENTITY(user_of(access), IDENTITY_FOR_FILES);

	return locate_under(access->root_fd, path);
}

/* A FUSE mount tells anyone that it is one, and its device if asked for nothing else. */
static bool is_fuse(int fd, dev_t *mount)
{
	struct statfs system;
	struct statx status = { 0 };

	if (fstatfs(fd, &system) < 0 || system.f_type != FUSE_SUPER_MAGIC)
		return false;
	statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status);
	*mount = makedev(status.stx_dev_major, status.stx_dev_minor);
	return true;
}

/* Whether the path can be followed as far as such a mount. */
static bool leads_into_fuse(const struct file_access *access, const char *path, dev_t *mount)
{
	AUTO_FREE char *start = xstrdup(path);

	for (char *end = start + strlen(start); end; end = strrchr(start, '/')) {
		*end = '\0';

		AUTO_FD int fd = file_access_locate(access, *start ? start : "/");
		if (fd >= 0)
			return is_fuse(fd, mount);
	}
	return false;
}

static int open_as_user(const struct file_access *access, const char *path, struct stat *status)
{
	AS_IDENTITY(user_of(access), IDENTITY_FOR_FILES);

	errno = 0;
	return open_under(access->root_fd, path, status);
}

int file_access_open_described(const struct file_access *access, const char *path,
			       struct stat *status)
{
	struct copy_request request = { user_of(access), open_under, access->root_fd,
					.path = path };
	int fd = open_as_user(access, path, status);

	if (fd < 0 && errno == EACCES && user_of(access) && geteuid() == 0 &&
	    leads_into_fuse(access, path, &request.mount))
		return mount_copier_copy(access->copier, &request, status);
	return fd;
}

int file_access_open(const struct file_access *access, const char *path)
{
	struct stat status;

	return file_access_open_described(access, path, &status);
}

int file_open_proc_link(int folder_fd, const char *name)
{
	struct stat status;

	return reopen_if_regular(openat(folder_fd, name, O_PATH | O_CLOEXEC), &status);
}

char *path_beside(const char *path, const char *name)
{
	int folder_length = name[0] == '/' ? 0 : (int)(basename(path) - path);

	return xasprintf("%.*s%s", folder_length, path, name);
}

char *path_without_deleted(const char *path)
{
	static const char mark[] = " (deleted)";
	char *plain = xstrdup(path);
	size_t length = strlen(path);

	if (length >= sizeof(mark) && strcmp(path + length - strlen(mark), mark) == 0)
		plain[length - strlen(mark)] = '\0';
	return plain;
}
