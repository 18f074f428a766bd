#include "cli/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "cli/options.h"

enum {
	GRACE_MS = 1000
};

/*
 * The child sends an errno when it is ready, waits for a byte, and sends another errno if exec
 * fails. A successful exec closes the channel.
 */
struct child {
	const char *program;
	pid_t pid;
	int pidfd, channel;
	int status; /* negative until it has been waited for */
	bool was_asked_to_end;
};

static int leave_terminal(void)
{
	AUTO_FD int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
	AUTO_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (terminal >= 0 && ioctl(terminal, TIOCNOTTY) < 0)
		return -1;
	return isatty(STDIN_FILENO) ? dup2(nothing, STDIN_FILENO) : 0;
}

static int prepare(const struct child_config *config)
{
	if (config->leaves_terminal && leave_terminal() < 0)
		return errno;
	if (config->user && invoker_become(config->user) < 0)
		return errno;
	if (dup2(config->stdout_fd, STDOUT_FILENO) < 0)
		return errno;
	return 0;
}

static _Noreturn void run_child(const struct child_config *config, int channel)
{
	int error = prepare(config);
	char go;

	send(channel, &error, sizeof(error), MSG_NOSIGNAL);
	if (error || recv(channel, &go, 1, 0) != 1)
		_exit(EXIT_OWN_FAILURE);

	execvp(config->command[0], config->command);
	error = errno;
	send(channel, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Sets errno, and fails, if the child reports an error. */
static int receive_outcome(const struct child *child)
{
	int error = 0;

	TEMP_FAILURE_RETRY(recv(child->channel, &error, sizeof(error), 0));
	errno = error;
	return error ? -1 : 0;
}

int child_fork(const struct child_config *config, struct child **out, struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_from_errno(err, "cannot start %s", config->command[0]);

	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_child(config, ends[1]);
	}
	AUTO_FD int channel = ends[0];
	close(ends[1]);
	if (pid < 0)
		return error_from_errno(err, "cannot start %s", config->command[0]);

	/* Were it ignored, as our own parent may have left it, the exit status would be lost. */
	signal(SIGCHLD, SIG_DFL);

	AUTO(child) *child = NEW(struct child);
	*child = (struct child){ config->command[0], pid, pidfd_open(pid, 0), TAKE_FD(channel),
				 .status = -1 };
	if (child->pidfd < 0 || receive_outcome(child) < 0)
		return error_from_errno(err, "cannot start %s", child->program);
	*out = TAKE(child);
	return 0;
}

void child_free(struct child *child)
{
	if (!child)
		return;
	close(child->channel);
	child_wait(child);
	fd_cleanup(&child->pidfd);
	free(child);
}

pid_t child_pid(const struct child *child)
{
	return child->pid;
}

int child_release(struct child *child, struct error *err)
{
	send(child->channel, "", 1, MSG_NOSIGNAL);
	if (receive_outcome(child) < 0)
		return error_from_errno(err, "cannot run %s", child->program);
	return 0;
}

static bool exits_within(const struct child *child, int timeout_ms)
{
	struct pollfd exit = { child->pidfd, POLLIN, 0 };

	return poll(&exit, 1, timeout_ms) > 0;
}

void child_interrupt(struct child *child, int signal)
{
	pidfd_send_signal(child->pidfd, signal, NULL, 0);
	pidfd_send_signal(child->pidfd, SIGCONT, NULL, 0); /* or a stopped one would never end */
	child->was_asked_to_end = true;

	/* Ctrl-C does not end a shell or an interpreter, but it has ended the recording. */
	if (!exits_within(child, GRACE_MS) && signal != SIGTERM) {
		pidfd_send_signal(child->pidfd, SIGTERM, NULL, 0);
		exits_within(child, GRACE_MS);
	}
}

int child_wait(struct child *child)
{
	int status = 0;

	if (child->status >= 0)
		return child->status;
	if (child->was_asked_to_end && !exits_within(child, 0))
		log_note("waiting for %s (process %d) to exit", child->program, child->pid);
	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->status =
		WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
	return child->status;
}
