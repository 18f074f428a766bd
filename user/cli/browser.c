#include "cli/browser.h"

#include <fcntl.h>
#include <poll.h>

#include "cli/held_output.h"
#include "cli/signals.h"
#include "output/tui/tui.h"
#include "symbolize/access.h"
#include "symbolize/code.h"

struct browser {
	const struct invocation *call;
	int terminal_fd;
	struct held_output *held;
	struct stop_signals signals;
	struct tui *tui;
	struct session *session; /* while it is followed */
};

/* Any stream will do, so that a profile or a command's input and output can use the others. */
static int find_terminal(struct error *err)
{
	static const int streams[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };

	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		if (isatty(streams[i]) && (fcntl(streams[i], F_GETFL) & O_ACCMODE) == O_RDWR)
			return streams[i];
	}
	return error_set(err, "--tui needs a terminal; leave it out for a plain report");
}

int browser_check(struct error *err)
{
	return find_terminal(err) < 0 ? -1 : 0;
}

int browser_new(const struct invocation *call, struct browser **out, struct error *err)
{
	int stream = find_terminal(err);
	if (stream < 0)
		return -1;

	AUTO(browser) *browser = NEW(struct browser);
	*browser = (struct browser){ call, fcntl(stream, F_DUPFD_CLOEXEC, 0), .signals.fd = -1 };
	if (held_output_begin(call->user, &browser->held, err) < 0)
		return -1;
	*out = TAKE(browser);
	return 0;
}

void browser_free(struct browser *browser)
{
	if (!browser)
		return;
	tui_free(browser->tui);
	stop_signals_release(&browser->signals);
	held_output_free(browser->held);
	fd_cleanup(&browser->terminal_fd);
	free(browser);
}

int browser_open(struct browser *browser, struct error *err)
{
	const struct options *options = browser->call->options;
	struct tui_config config = {
		.terminal_fd = browser->terminal_fd,
		.output_fd = held_output_fd(browser->held),
		.first_view = options->view->add_tables,
		.view_options = options->view_options,
		.filter = options->filter,
	};

	config.view_options.user = browser->call->user;
	if (tui_open(&config, &browser->tui, err) < 0)
		return -1;
	browser->signals = stop_signals_hold();
	return browser->signals.fd < 0 ? error_from_errno(err, "cannot watch for signals") : 0;
}

static void fetch_code(void *context, struct profile *profile, const char *function)
{
	const struct browser *browser = context;

	if (browser->session)
		session_fetch_recent_code(browser->session, function);
	else
		code_fetch(profile, &browser->call->search, function);
}

static void fetch_types(void *context, struct profile *profile)
{
	const struct browser *browser = context;

	access_fetch(profile, &browser->call->search);
}

static void update(void *context, uint64_t span_ns)
{
	const struct browser *browser = context;

	session_update_recent(browser->session, span_ns);
}

static struct tui_source source_of(struct browser *browser, struct profile *profile)
{
	return (struct tui_source){ profile, .fetch_code = fetch_code, .fetch_types = fetch_types,
				    .update = browser->session ? update : NULL,
				    .context = browser };
}

bool browser_follow(struct browser *browser, struct session *session)
{
	struct tui *tui = browser->tui;
	bool is_wanted;

	browser->session = session;

	struct tui_source source = source_of(browser, session_recent(session));
	tui_show(tui, &source);
	while ((is_wanted = tui_step(tui)) && !tui_wants_stop(tui) &&
	       session_step(session, tui_fd(tui)))
		continue;
	browser->session = NULL;
	tui_say_busy(tui, "Saving the recording...");
	return is_wanted;
}

void browser_show(struct browser *browser, struct profile *profile,
		  const struct comparison *comparison)
{
	struct tui_source source = source_of(browser, profile);
	struct pollfd fds[] = { { browser->signals.fd, POLLIN, 0 },
				{ tui_fd(browser->tui), POLLIN, 0 } };

	if (comparison && comparison->diff) {
		source.old_profile = comparison->loaded[OLD];
		source.diff_options = &comparison->diff->options;
	}
	tui_show(browser->tui, &source);
	while (!fds[0].revents && tui_step(browser->tui))
		poll(fds, ARRAY_SIZE(fds), TUI_MAX_WAIT_MS);
}

int browse(const struct invocation *call, struct profile *profile,
	   const struct comparison *comparison, struct error *err)
{
	AUTO(browser) *browser = NULL;

	if (browser_new(call, &browser, err) < 0 || browser_open(browser, err) < 0)
		return -1;
	browser_show(browser, profile, comparison);
	return 0;
}
