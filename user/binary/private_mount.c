#include "binary/private_mount.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/file.h"
#include "base/log.h"

enum {
	PIECE_BYTES = 128 << 10,
	KILL_WAIT_MS = 200,
};

struct open_copy {
	int fd;
	struct stat status; /* tells it from a later file with that descriptor */
};

struct mount_copier {
	unsigned references;
	struct copy_limits limits;

	/* Growable arrays. */
	struct open_copy *copies; /* some may have been closed since */
	dev_t *stalled_mounts;
	int *straggler_fds; /* pidfds of children that have outlasted SIGKILL */
};

/* In memory that the child shares. */
struct copy_outcome {
	struct stat status;
	bool is_whole;
};

struct mount_copier *mount_copier_new(struct copy_limits limits)
{
	struct mount_copier *copier = NEW(struct mount_copier);

	*copier = (struct mount_copier){ .references = 1, .limits = limits };
	return copier;
}

struct mount_copier *mount_copier_share(struct mount_copier *copier)
{
	copier->references++;
	return copier;
}

/* Reaps the child if it ends in time. */
static bool ends_within(int child_fd, int wait_ms)
{
	struct pollfd end = { .fd = child_fd, .events = POLLIN };
	siginfo_t info;

	if (TEMP_FAILURE_RETRY(poll(&end, 1, wait_ms)) != 1)
		return false;
	waitid(P_PIDFD, child_fd, &info, WEXITED | WNOHANG);
	return true;
}

static void reap_stragglers(struct mount_copier *copier)
{
	for (size_t i = arrlenu(copier->straggler_fds); i--;) {
		if (ends_within(copier->straggler_fds[i], 0)) {
			close(copier->straggler_fds[i]);
			arrdelswap(copier->straggler_fds, i);
		}
	}
}

void mount_copier_free(struct mount_copier *copier)
{
	if (!copier || --copier->references)
		return;
	reap_stragglers(copier);
	array_for_each(fd, copier->straggler_fds)
		close(*fd);
	arrfree(copier->straggler_fds);
	arrfree(copier->stalled_mounts);
	arrfree(copier->copies);
	free(copier);
}

static bool is_open(const struct open_copy *copy)
{
	struct stat now;

	return fstat(copy->fd, &now) == 0 && now.st_dev == copy->status.st_dev &&
	       now.st_ino == copy->status.st_ino;
}

bool mount_copier_made(const struct mount_copier *copier, int fd)
{
	array_for_each(copy, copier->copies)
		if (copy->fd == fd && is_open(copy))
			return true;
	return false;
}

/* Forgets the copies that have been closed. */
static uint64_t bytes_left(struct mount_copier *copier)
{
	uint64_t left = copier->limits.open_bytes;

	for (size_t i = arrlenu(copier->copies); i--;) {
		if (is_open(&copier->copies[i]))
			left -= copier->copies[i].status.st_size;
		else
			arrdelswap(copier->copies, i);
	}
	return left;
}

static bool has_stalled(const struct mount_copier *copier, dev_t mount)
{
	array_for_each(stalled, copier->stalled_mounts)
		if (*stalled == mount)
			return true;
	return false;
}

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

	for (ssize_t left = status->st_size, got; left; left -= got) {
		got = read(from_fd, piece, MIN(left, PIECE_BYTES));
		if (got <= 0 || file_write_all(to_fd, piece, got) < 0)
			return false;
	}
	return true;
}

static _Noreturn void run_child(const struct copy_request *request, uint64_t max_bytes, int copy_fd,
				struct copy_outcome *outcome)
{
	close_all_but(request->root_fd, copy_fd);
	AS_IDENTITY(request->who, IDENTITY_WHOLE);
	int fd = request->open_file(request->root_fd, request->path, &outcome->status);

	outcome->is_whole = fd >= 0 && (uint64_t)outcome->status.st_size <= max_bytes &&
			    copy_contents(fd, &outcome->status, copy_fd);
	_exit(EXIT_SUCCESS);
}

/* A child that waits for its server may outlast even SIGKILL, and is then reaped later. */
static bool await_child(struct mount_copier *copier, const struct copy_request *request,
			pid_t child)
{
	AUTO_FD int fd = pidfd_open(child, 0);

	if (fd < 0 && errno == ESRCH) /* SIGCHLD is ignored, so it has been reaped */
		return true;
	if (fd >= 0 && ends_within(fd, copier->limits.wait_ms))
		return true;
	kill(child, SIGKILL);
	if (fd < 0)
		return false;
	if (!ends_within(fd, KILL_WAIT_MS))
		arrput(copier->straggler_fds, TAKE_FD(fd));
	arrput(copier->stalled_mounts, request->mount);
	log_note("a FUSE mount is too slow; going on without its files");
	return false;
}

static bool fill_copy(struct mount_copier *copier, const struct copy_request *request, int copy_fd,
		      struct stat *status)
{
	uint64_t max_bytes = bytes_left(copier);
	struct copy_outcome *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (outcome == MAP_FAILED)
		return false;

	pid_t child = fork();
	if (child == 0)
		run_child(request, max_bytes, copy_fd, outcome);

	bool is_whole = child > 0 && await_child(copier, request, child) && outcome->is_whole;
	*status = outcome->status;
	munmap(outcome, sizeof(*outcome));
	return is_whole;
}

int mount_copier_copy(struct mount_copier *copier, const struct copy_request *request,
		      struct stat *status)
{
	reap_stragglers(copier);
	if (has_stalled(copier, request->mount))
		return -1;

	AUTO_FD int fd = memfd_create("copy", MFD_CLOEXEC);
	struct open_copy copy = { .fd = fd };
	if (fd < 0 || !fill_copy(copier, request, fd, status) || fstat(fd, &copy.status) < 0)
		return -1;

	/* Those who read source files judge them by their time. */
	futimens(fd, (struct timespec[]){ status->st_atim, status->st_mtim });
	lseek(fd, 0, SEEK_SET);
	arrput(copier->copies, copy);
	return TAKE_FD(fd);
}
