#include "cli/exit_watch.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/array.h"
#include "base/file.h"

int exit_watch_add_process(struct exit_watch *watch, pid_t pid, struct error *err)
{
	int pidfd = pidfd_open(pid, 0);

	if (pidfd >= 0)
		arrput(watch->pidfds, pidfd);
	else if (errno != ESRCH)
		return error_from_errno(err, "cannot watch process %d", pid);
	return 0;
}

void exit_watch_add_thread(struct exit_watch *watch, pid_t tid)
{
	arrput(watch->tids, tid);
}

/* The watch cannot be over before this one exits, so the others can wait their turn. */
int exit_watch_fd(const struct exit_watch *watch)
{
	return arrlenu(watch->pidfds) ? arrlast(watch->pidfds) : -1;
}

static bool process_has_exited(int pidfd)
{
	return poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 0) > 0;
}

static bool thread_has_exited(pid_t tid)
{
	AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);

	return !status || strstr(status, "\nState:\tZ");
}

bool exit_watch_is_over(struct exit_watch *watch)
{
	while (arrlenu(watch->pidfds) && process_has_exited(arrlast(watch->pidfds)))
		close(arrpop(watch->pidfds));
	while (arrlenu(watch->tids) && thread_has_exited(arrlast(watch->tids)))
		(void)arrpop(watch->tids);
	return !arrlenu(watch->pidfds) && !arrlenu(watch->tids);
}

void exit_watch_clear(struct exit_watch *watch)
{
	array_for_each(pidfd, watch->pidfds)
		close(*pidfd);
	arrfree(watch->pidfds);
	arrfree(watch->tids);
}
