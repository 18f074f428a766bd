#include "binary/mapped_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/vfs.h>

#include "base/clock.h"

enum {
	MAX_VDSO_BYTES = 1 << 20
};

struct hunt {
	const struct live_file *mapping;
	const char *path;
	struct elf_file *found;
	bool is_final;
};

static bool is_same_inode(int fd, const struct stat *status, const struct live_file *mapping)
{
	struct statfs system;

	if (status->st_dev == mapping->device)
		return status->st_ino == mapping->inode;

	/* These show stat() a device of their own, and overlayfs may number layers in high bits. */
	return (uint32_t)status->st_ino == (uint32_t)mapping->inode && fstatfs(fd, &system) == 0 &&
	       (system.f_type == BTRFS_SUPER_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC);
}

/* An inode outlives its contents, and its number is soon used again. */
static bool is_written_since(const struct stat *status, uint64_t mapped_ns)
{
	uint64_t written_ns = status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
	uint64_t age_ns = clock_now_ns() - mapped_ns;

	return mapped_ns && clock_read_ns(CLOCK_REALTIME) - written_ns < age_ns;
}

/* Takes `candidate_fd`. Returns whether the hunt is over. */
static bool consider(struct hunt *hunt, int candidate_fd)
{
	const struct live_file *mapping = hunt->mapping;
	AUTO_FD int fd = candidate_fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	if (!mapping->build_id.size) {
		if (!is_same_inode(fd, &status, mapping))
			return false;
		hunt->is_final = !is_written_since(&status, mapping->mapped_ns);
		if (hunt->is_final)
			hunt->found = elf_file_open(TAKE_FD(fd), hunt->path);
		return true;
	}

	AUTO(elf_file) *file = elf_file_open(TAKE_FD(fd), hunt->path);
	if (file && build_id_matches(&file->build_id, &mapping->build_id))
		hunt->found = TAKE(file);
	return hunt->found;
}

/* Without the right to read map_files, a deleted file may still be reached while it is open. */
static void consider_open_files(struct hunt *hunt, const struct live_process *process)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/fd", process->folder_fd);
	DIR *folder = opendir(path);
	size_t length = strlen(hunt->path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		char target[PATH_MAX];

		if (readlinkat(dirfd(folder), entry->d_name, target, PATH_MAX) >= (ssize_t)length &&
		    memcmp(target, hunt->path, length) == 0 &&
		    consider(hunt, file_open_proc_link(dirfd(folder), entry->d_name)))
			break;
	}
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

static void hunt_in_process(struct hunt *hunt, const struct live_process *process)
{
	AUTO_FREE char *link = xasprintf("map_files/%" PRIx64 "-%" PRIx64, hunt->mapping->start,
					 hunt->mapping->end);

	if (!consider(hunt, file_open_proc_link(process->folder_fd, link)) &&
	    !consider(hunt, file_open_proc_link(process->folder_fd, "exe")))
		consider_open_files(hunt, process);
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

	if (!consider(&hunt, file_access_open(access, hunt.path)) && process)
		hunt_in_process(&hunt, process);
	*is_final = hunt.is_final;
	return hunt.found;
}
