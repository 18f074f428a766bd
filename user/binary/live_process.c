#include "binary/live_process.h"

#include <elf.h>
#include <fcntl.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/reader.h"

/* The numbers that follow `key` on its line, as a growable array. */
static uint32_t *numbers_after(const char *text, const char *key)
{
	const char *at = text ? strstr(text, key) : NULL;
	uint32_t *numbers = NULL;

	if (!at)
		return NULL;
	for (at += strlen(key);;) {
		char *end;

		at += strspn(at, " \t");
		if (*at < '0' || *at > '9')
			return numbers;
		arrput(numbers, strtoul(at, &end, 10));
		at = end;
	}
}

/* Returns whether there is one. */
static bool last_number_after(const char *text, const char *key, uint32_t *out)
{
	AUTO_ARRAY uint32_t *numbers = numbers_after(text, key);

	if (numbers)
		*out = arrlast(numbers);
	return numbers;
}

static char *read_text(const struct live_process *process, const char *name)
{
	return file_read_text("/proc/self/fd/%d/%s", process->folder_fd, name);
}

static struct live_process *open_task(pid_t tid)
{
	AUTO(live_process) *process = NEW(struct live_process);
	AUTO_FREE char *path = xasprintf("/proc/%d", tid);

	process->folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int root_fd = openat(process->folder_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root_fd < 0)
		return NULL;

	/* The last of the user and group ids are those for the file system. */
	AUTO_FREE char *status = read_text(process, "status");
	AUTO_ARRAY gid_t *groups = numbers_after(status, "\nGroups:");
	struct identity who = { .groups = groups };
	uint32_t inner_pid = tid;
	if (!last_number_after(status, "\nUid:", &who.uid) ||
	    !last_number_after(status, "\nGid:", &who.gid))
		return NULL;
	last_number_after(status, "\nTgid:", &inner_pid);
	last_number_after(status, "\nNStgid:", &inner_pid);

	process->inner_pid = (pid_t)inner_pid;
	process->uid = who.uid;
	process->access = file_access_new(TAKE_FD(root_fd), &who);
	return TAKE(process);
}

struct live_process *live_process_open(pid_t pid, pid_t tid)
{
	return open_task(pid) ?: (tid == pid ? NULL : open_task(tid));
}

void live_process_free(struct live_process *process)
{
	if (!process)
		return;
	fd_cleanup(&process->folder_fd);
	file_access_free(process->access);
	free(process);
}

time_t live_process_start_time(const struct live_process *process)
{
	enum {
		FIELDS_FROM_NAME_TO_START = 20
	};
	AUTO_FREE char *stat = read_text(process, "stat");
	const char *at = stat ? strrchr(stat, ')') : NULL;

	for (int i = 0; at && i < FIELDS_FROM_NAME_TO_START; i++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;

	uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
	return (time_t)(boot_ns / NS_PER_SECOND) + strtol(at, NULL, 10) / sysconf(_SC_CLK_TCK);
}

uint64_t live_process_entry(const struct live_process *process, bool is_32_bit)
{
	AUTO_FD int fd = openat(process->folder_fd, "auxv", O_RDONLY | O_CLOEXEC);
	uint8_t vector[1024];
	ssize_t size = fd < 0 ? 0 : read(fd, vector, sizeof(vector));
	size_t word_size = is_32_bit ? 4 : 8;

	for (struct reader in = reader_of(vector, MAX(size, 0)); reader_left(&in);) {
		uint64_t key = reader_uint(&in, word_size);
		uint64_t value = reader_uint(&in, word_size);

		if (key == AT_ENTRY)
			return value;
	}
	return 0;
}

bool live_process_read(const struct live_process *process, uint64_t runtime_addr, void *bytes,
		       size_t size)
{
	AUTO_FD int fd = openat(process->folder_fd, "mem", O_RDONLY | O_CLOEXEC);

	return fd >= 0 && pread(fd, bytes, size, (off_t)runtime_addr) == (ssize_t)size;
}
