#include "cli/held_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
	CHUNK_BYTES = 16 << 10,
	MAX_HELD_BYTES = 1 << 30, /* past this, or on a full disk, writers are kept waiting */
	MAX_UNDER_WAY_BYTES = 128 << 10, /* more than a pseudo-terminal holds */
};

struct held_output {
	FILE *file;
	int channel; /* we shut it to ask for the output, the relay once that is out */
	int originals[STDERR_FILENO + 1]; /* by stream; negative for one that was left alone */
};

struct relay {
	int source, file, channel, terminal;
	char chunk[CHUNK_BYTES];
	size_t written, size; /* of the chunk */
};

static bool read_chunk(struct relay *relay, int fd)
{
	ssize_t size = read(fd, relay->chunk, sizeof(relay->chunk));

	relay->written = 0;
	relay->size = MAX(size, 0);
	return size > 0;
}

static bool write_chunk(struct relay *relay, int fd)
{
	for (ssize_t size; relay->written < relay->size; relay->written += size) {
		size = write(fd, relay->chunk + relay->written, relay->size - relay->written);
		if (size <= 0)
			return false;
	}
	return true;
}

static void hold(struct relay *relay)
{
	struct pollfd fds[] = { { relay->channel, POLLIN, 0 }, { relay->source, POLLIN, 0 } };

	for (size_t total = 0; poll(fds, ARRAY_SIZE(fds), -1) > 0 && !fds[0].revents;) {
		if (!read_chunk(relay, relay->source) || !write_chunk(relay, relay->file) ||
		    (total += relay->size) >= MAX_HELD_BYTES)
			fds[1].fd = -1;
	}
}

static void release(struct relay *relay)
{
	struct relay unwritten = *relay;
	struct pollfd source = { relay->source, POLLIN, 0 };

	lseek(relay->file, 0, SEEK_SET);
	while (read_chunk(relay, relay->file) && write_chunk(relay, relay->terminal))
		continue;
	write_chunk(&unwritten, relay->terminal);
	for (size_t total = 0; total < MAX_UNDER_WAY_BYTES && poll(&source, 1, 0) > 0 &&
			       read_chunk(relay, relay->source);
	     total += relay->size)
		write_chunk(relay, relay->terminal);
}

static _Noreturn void run_relay(struct relay *relay)
{
	sigset_t all;

	/* It ends when the last writer does, and must not keep a pipeline's reader waiting. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);

	hold(relay);
	release(relay);
	close(relay->file);
	close(relay->channel);
	while (read_chunk(relay, relay->source) && write_chunk(relay, relay->terminal))
		continue;
	_exit(EXIT_SUCCESS);
}

/* It has the terminal's size, and leaves the turning of line ends to that. */
static int open_stand_in(int terminal, const struct identity *user, int *master, int *slave)
{
	struct winsize size;
	struct termios modes;

	if (ioctl(terminal, TIOCGWINSZ, &size) < 0 || tcgetattr(terminal, &modes) < 0)
		return -1;
	modes.c_oflag &= ~OPOST;
	if (openpty(master, slave, NULL, &modes, &size) < 0)
		return -1;
	return user ? fchown(*slave, user->uid, -1) : 0;
}

static int start_relay(struct held_output *held, const struct identity *user, int terminal)
{
	AUTO_FD int master = -1;
	AUTO_FD int slave = -1;
	int ends[2];

	if (open_stand_in(terminal, user, &master, &slave) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	held->channel = ends[0];

	AUTO_FD int far_end = ends[1];
	pid_t pid = fork();
	if (pid == 0) {
		close(slave);
		close(held->channel);
		run_relay(&(struct relay){ master, fileno(held->file), far_end,
					   .terminal = terminal });
	}
	for (int fd = STDOUT_FILENO; pid > 0 && fd <= STDERR_FILENO; fd++) {
		if (held->originals[fd] >= 0)
			dup2(slave, fd);
	}
	return pid < 0 ? -1 : 0;
}

int held_output_begin(const struct identity *user, struct held_output **out, struct error *err)
{
	AUTO(held_output) *held = NEW(struct held_output);
	int terminal = -1;

	*held = (struct held_output){ tmpfile(), -1, { -1, -1, -1 } };
	if (!held->file || fcntl(fileno(held->file), F_SETFD, FD_CLOEXEC) < 0)
		return error_from_errno(err, "cannot make a file in /tmp to hold output for --tui");
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (isatty(fd))
			terminal = held->originals[fd] =
				fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	}
	if (terminal >= 0 && start_relay(held, user, terminal) < 0)
		return error_from_errno(err, "cannot hold output back for --tui");
	*out = TAKE(held);
	return 0;
}

void held_output_free(struct held_output *held)
{
	char byte;

	if (!held)
		return;
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (held->originals[fd] >= 0)
			dup2(held->originals[fd], fd);
		fd_cleanup(&held->originals[fd]);
	}
	if (held->channel >= 0 && shutdown(held->channel, SHUT_WR) == 0)
		TEMP_FAILURE_RETRY(recv(held->channel, &byte, 1, 0));
	fd_cleanup(&held->channel);
	if (held->file)
		fclose(held->file);
	free(held);
}

int held_output_fd(const struct held_output *held)
{
	return fileno(held->file);
}
