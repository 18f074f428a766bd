#include "process/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/file.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

bool procfs_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

uint32_t procfs_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

pid_t procfs_process_of(pid_t tid)
{
	static const char label[] = "\nTgid:";
	AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);
	const char *field = status ? strstr(status, label) : NULL;

	return field ? (pid_t)strtol(field + strlen(label), NULL, 10) : 0;
}

static pid_t *numbered_entries(const char *path)
{
	DIR *folder = opendir(path);
	pid_t *ids = NULL;

	if (!folder)
		return NULL;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			arrput(ids, id);
	}
	closedir(folder);
	return ids;
}

pid_t *procfs_processes(void)
{
	return numbered_entries("/proc");
}

pid_t *procfs_threads(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

	return numbered_entries(path);
}

/* A main thread that has exited shows no mappings; the other threads still do. */
char *procfs_maps(pid_t pid, pid_t *tid)
{
	AUTO_ARRAY pid_t *tids = procfs_threads(pid);

	if (!tids && errno != ENOENT && errno != ESRCH)
		return NULL;
	array_for_each(thread, tids) {
		AUTO_FREE char *text = file_read_text("/proc/%d/task/%d/maps", pid, *thread);

		*tid = *thread;
		if (text ? *text : errno != ENOENT && errno != ESRCH)
			return TAKE(text);
	}
	errno = ESRCH;
	return NULL;
}

size_t procfs_read_memory(pid_t tid, uint64_t addr, void *bytes, size_t size)
{
	struct iovec ours = { bytes, size }, theirs = { (void *)addr, size };
	ssize_t copied = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);

	return MAX(copied, 0);
}
