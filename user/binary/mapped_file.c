#include "binary/mapped_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"

#define MAP_FILES_LINK "map_files/%" PRIx64 "-%" PRIx64

enum {
	MAX_VDSO_BYTES = 1 << 20
};

struct hunt {
	const struct live_file *mapping;
	const char *path;
	struct elf_file *found;
	bool is_final;
};

static bool is_on(int fd, long file_system_magic)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == file_system_magic;
}

/*
 * Each btrfs subvolume and each overlayfs layer numbers its inodes by itself, and shows stat() a
 * device of its own, which a mapping does not name. There, other files may pass this test too.
 */
static bool is_same_inode(int fd, const struct stat *status, const struct live_file *mapping)
{
	if (status->st_dev == mapping->device)
		return status->st_ino == mapping->inode;

	/* overlayfs may number layers in the high bits. */
	return (uint32_t)status->st_ino == (uint32_t)mapping->inode &&
	       (is_on(fd, BTRFS_SUPER_MAGIC) || is_on(fd, OVERLAYFS_SUPER_MAGIC));
}

/* Whether what the mapping says of its file may be true of others: its device is no disk. */
static bool may_be_ambiguous(const struct live_file *mapping)
{
	return !mapping->build_id.size && mapping->inode && major(mapping->device) == 0;
}

/* An inode outlives its contents, and its number is soon used again. */
static bool is_written_since(const struct stat *status, uint64_t mapped_ns)
{
	uint64_t written_ns = status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
	uint64_t age_ns = clock_now_ns() - mapped_ns;

	return mapped_ns && clock_read_ns(CLOCK_REALTIME) - written_ns < age_ns;
}

/* Takes `candidate_fd`. Returns whether the hunt is over. */
static bool consider(struct hunt *hunt, int candidate_fd, const struct stat *status)
{
	const struct live_file *mapping = hunt->mapping;
	AUTO_FD int fd = candidate_fd;

	if (!mapping->build_id.size) {
		if (!is_same_inode(fd, status, mapping))
			return false;
		hunt->is_final = !is_written_since(status, mapping->mapped_ns);
		if (hunt->is_final)
			hunt->found = elf_file_open(TAKE_FD(fd), hunt->path);
		return true;
	}

	AUTO(elf_file) *file = elf_file_open(TAKE_FD(fd), hunt->path);
	if (file && build_id_matches(&file->build_id, &mapping->build_id))
		hunt->found = TAKE(file);
	return hunt->found;
}

static bool consider_path(struct hunt *hunt, const struct file_access *access)
{
	struct stat status;
	int fd = file_access_open_described(access, hunt->path, &status);

	return fd >= 0 && consider(hunt, fd, &status);
}

static bool consider_link(struct hunt *hunt, int folder_fd, const char *name)
{
	AUTO_FD int fd = file_open_proc_link(folder_fd, name);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && consider(hunt, TAKE_FD(fd), &status);
}

/* The link's target may go on with " (deleted)". */
static bool link_starts_with(int folder_fd, const char *name, const char *path)
{
	char target[PATH_MAX];
	size_t length = strlen(path);

	return readlinkat(folder_fd, name, target, PATH_MAX) >= (ssize_t)length &&
	       memcmp(target, path, length) == 0;
}

/* Without the right to read map_files, a deleted file may still be reached while it is open. */
static void consider_open_files(struct hunt *hunt, const struct live_process *process)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/fd", process->folder_fd);
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (link_starts_with(dirfd(folder), entry->d_name, hunt->path) &&
		    consider_link(hunt, dirfd(folder), entry->d_name))
			break;
	closedir(folder);
}

/* /proc/PID/maps shows the paths of a process in a chroot as we see them, not as it does. */
static const char *path_inside_root(const struct live_process *process, const char *path)
{
	char root[PATH_MAX];
	ssize_t length = readlinkat(process->folder_fd, "root", root, sizeof(root));

	if (length > 1 && strncmp(path, root, length) == 0 && path[length] == '/')
		return path + length;
	return path;
}

static bool consider_mapped_files(struct hunt *hunt, const struct live_process *process)
{
	if (!process)
		return false;

	AUTO_FREE char *link = xasprintf(MAP_FILES_LINK, hunt->mapping->start, hunt->mapping->end);
	if (consider_link(hunt, process->folder_fd, link))
		return true;

	/* A program may have the inode number of one of its libraries. */
	if (may_be_ambiguous(hunt->mapping) &&
	    !link_starts_with(process->folder_fd, "exe", hunt->path))
		return false;
	return consider_link(hunt, process->folder_fd, "exe");
}

struct elf_file *mapped_file_own_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	return elf_file_from_bytes(header,
				   header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static struct elf_file *copy_vdso(const struct live_file *mapping,
				  const struct live_process *process)
{
	uint64_t size = mapping->end - mapping->start;

	if (!process || size > MAX_VDSO_BYTES)
		return NULL;

	AUTO_FREE void *bytes = xmalloc(size);
	if (!live_process_read(process, mapping->start, bytes, size))
		return NULL;
	return elf_file_from_bytes(bytes, size);
}

struct elf_file *mapped_file_open(const struct live_file *mapping, const char *path,
				  const struct live_process *process,
				  const struct file_access *access, bool *is_final)
{
	struct hunt hunt = { mapping, process ? path_inside_root(process, path) : path, NULL,
			     false };

	*is_final = false;
	if (strcmp(path, VDSO_PATH) == 0)
		return mapping->start > UINT32_MAX ? mapped_file_own_vdso()
						   : copy_vdso(mapping, process);

	/* The path may now lead to another subvolume, and there to a file that passes for ours. */
	bool is_over =
		(mapping->link && consider_link(&hunt, AT_FDCWD, mapping->link)) ||
		(may_be_ambiguous(mapping)
			 ? consider_mapped_files(&hunt, process) || consider_path(&hunt, access)
			 : consider_path(&hunt, access) || consider_mapped_files(&hunt, process));
	if (!is_over && process)
		consider_open_files(&hunt, process);
	*is_final = hunt.is_final;
	return hunt.found;
}

char *mapped_file_link(pid_t tid, uint64_t start, uint64_t end)
{
	return xasprintf("/proc/%d/" MAP_FILES_LINK, tid, start, end);
}

/* Takes `path_fd`, and sets `device` to its subvolume if it has one. False if it is no guide. */
static bool read_device(int path_fd, const struct live_file *mapping, dev_t *device)
{
	AUTO_FD int fd = path_fd;
	struct stat status;

	if (fd < 0)
		return false;
	if (!is_on(fd, BTRFS_SUPER_MAGIC))
		return true;
	if (fstat(fd, &status) < 0 || status.st_ino != mapping->inode)
		return false;
	*device = status.st_dev;
	return true;
}

dev_t mapped_file_device(const struct live_file *mapping, const struct file_access *access)
{
	dev_t device = mapping->device;

	if (!may_be_ambiguous(mapping))
		return device;

	AUTO_FREE char *link = mapped_file_link(mapping->tid, mapping->start, mapping->end);
	if (!read_device(open(link, O_PATH | O_CLOEXEC), mapping, &device))
		read_device(file_access_locate(access, mapping->path), mapping, &device);
	return device;
}
