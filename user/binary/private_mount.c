#include "binary/private_mount.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/file.h"

enum {
	MAX_COPY_BYTES = 1 << 30,
	TIME_LIMIT_MS = 10000,
	PIECE_BYTES = 128 << 10,
};

/* In memory that the child shares. */
struct copy_outcome {
	struct stat status;
	bool is_whole;
};

/* A child that its server holds up must not keep our events, or our output, open. */
static void close_all_but(int one_fd, int other_fd)
{
	unsigned low = MIN(one_fd, other_fd), high = MAX(one_fd, other_fd);

	if (low)
		close_range(0, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
}

static bool copy_contents(int from_fd, const struct stat *status, int to_fd)
{
	AUTO_FREE char *piece = xmalloc(PIECE_BYTES);

	if (status->st_size > MAX_COPY_BYTES)
		return false;
	for (ssize_t left = status->st_size, got; left; left -= got) {
		got = read(from_fd, piece, MIN(left, PIECE_BYTES));
		if (got <= 0 || file_write_all(to_fd, piece, got) < 0)
			return false;
	}
	return true;
}

/* A child that waits for its server may outlast even SIGKILL, and is then left behind. */
static bool ends_in_time(pid_t child)
{
	AUTO_FD int fd = pidfd_open(child, 0);
	struct pollfd end = { .fd = fd, .events = POLLIN };

	if (fd < 0 && errno == ESRCH) /* SIGCHLD is ignored, so it has been reaped */
		return true;

	bool has_ended = fd >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, TIME_LIMIT_MS)) == 1;
	if (!has_ended)
		kill(child, SIGKILL);
	waitpid(child, NULL, WNOHANG);
	return has_ended;
}

int private_mount_copy(const struct identity *who, file_opener_fn *open_file, int root_fd,
		       const char *path, struct stat *status)
{
	AUTO_FD int copy_fd = memfd_create("copy", MFD_CLOEXEC);
	struct copy_outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (outcome == MAP_FAILED)
		return -1;

	pid_t child = copy_fd < 0 ? -1 : fork();
	if (child == 0) {
		close_all_but(root_fd, copy_fd);
		AS_IDENTITY(who, IDENTITY_WHOLE);
		int fd = open_file(root_fd, path, &outcome->status);

		outcome->is_whole = fd >= 0 && copy_contents(fd, &outcome->status, copy_fd);
		_exit(EXIT_SUCCESS);
	}

	bool is_whole = child > 0 && ends_in_time(child) && outcome->is_whole;
	*status = outcome->status;
	munmap(outcome, sizeof(*outcome));
	if (!is_whole)
		return -1;

	/* Those who read source files judge them by their time. */
	futimens(copy_fd, (struct timespec[]){ status->st_atim, status->st_mtim });
	lseek(copy_fd, 0, SEEK_SET);
	return TAKE_FD(copy_fd);
}
