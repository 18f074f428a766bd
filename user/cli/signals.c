#include "cli/signals.h"

#include <sys/signalfd.h>

#include "base/memory.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void do_nothing(UNUSED int number)
{
}

/* Unlike SIG_IGN, a handler does not outlast exec. */
static void survive(int number)
{
	if (!is_ignored(number))
		signal(number, do_nothing);
}

void signals_survive_write_errors(void)
{
	survive(SIGPIPE);
	survive(SIGXFSZ);
}

struct stop_signals stop_signals_hold(void)
{
	struct stop_signals signals;
	sigset_t held;

	/* A script's background job ignores SIGINT, yet `kill -INT` is how the script ends it. */
	sigemptyset(&held);
	sigaddset(&held, SIGINT);
	sigaddset(&held, SIGTERM);
	if (!is_ignored(SIGHUP)) /* nohup */
		sigaddset(&held, SIGHUP);

	signals.fd = signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
	sigprocmask(SIG_BLOCK, signals.fd < 0 ? NULL : &held, &signals.earlier_mask);
	return signals;
}

void stop_signals_release(struct stop_signals *signals)
{
	if (signals->fd < 0)
		return;

	/* timeout and sudo can each turn one request into two. */
	while (stop_signals_take(signals).number)
		continue;
	close(TAKE_FD(signals->fd));
	pthread_sigmask(SIG_SETMASK, &signals->earlier_mask, NULL);
}

struct stop_signal stop_signals_take(const struct stop_signals *signals)
{
	struct signalfd_siginfo info;

	if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
		return (struct stop_signal){ 0 };

	/* A hang-up, though the kernel's too, goes to the session's leader alone. */
	return (struct stop_signal){ info.ssi_signo,
				     info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL };
}
