#include "cli/actions.h"
#include "cli/browser.h"
#include "cli/present.h"
#include "cli/session.h"

static int fork_command(const struct invocation *call, struct child **out, struct error *err)
{
	const struct options *options = call->options;
	bool stdout_is_parsed = options->format && !(options->format->traits & FORMAT_FOR_PEOPLE);
	struct child_config config = {
		.command = options->command,
		.user = options->as_root ? NULL : call->invoker,
		.stdout_fd = stdout_is_parsed ? STDERR_FILENO : STDOUT_FILENO,
		.leaves_terminal = options->tui,
	};

	return options->command ? child_fork(&config, out, err) : 0;
}

static int report(const struct invocation *call, struct session *session,
		  struct comparison *comparison, bool is_browsed, struct error *err)
{
	const struct diff_request *diff = &call->options->diff;

	if (diff->is_wanted && !comparison->loaded[OLD])
		log_line(
			diff->options.has_gate ? LOG_ERROR : LOG_NOTE,
			"%sthere is no earlier recording to compare with; the next will be compared with this one",
			diff->options.has_gate ? "could not decide: " : "");
	if (!present_is_wanted(call->options) && !is_browsed && !diff->options.has_gate)
		return 0;
	if (session_read_back(session, err) < 0)
		return -1;
	if (!comparison->loaded[OLD])
		return present(call, session_profile(session), err);
	if (comparison_with_recording(call, comparison, session_profile(session), err) < 0)
		return -1;
	return present_diff(call, comparison->diff, err);
}

/* Returns whether the user stays to browse the result. */
static bool follow(struct session *session, struct browser *browser)
{
	if (browser)
		return browser_follow(browser, session);
	while (session_step(session, -1))
		continue;
	return false;
}

int action_record(const struct invocation *call)
{
	const struct options *options = call->options;
	int failure = options->command ? EXIT_OWN_FAILURE : EXIT_FAILURE;
	AUTO(browser) *browser = NULL;
	AUTO(child) *child = NULL;
	AUTO(session) *session = NULL;
	AUTO_COMPARISON struct comparison comparison = { 0 };
	struct error err;

	if (present_check(call, &err) < 0 ||
	    (options->tui && browser_new(call, &browser, &err) < 0) ||
	    fork_command(call, &child, &err) < 0 ||
	    (options->diff.is_wanted && comparison_load_previous(call, &comparison, &err) < 0) ||
	    (browser && browser_open(browser, &err) < 0) ||
	    session_open(call, child, &session, &err) < 0)
		return action_fail(&err, failure);
	if (session_start(session, &err) < 0)
		return action_fail(&err, child_wait(child));
	bool stays = follow(session, browser);

	/* A recording that could not be saved is still reported. */
	int status = EXIT_SUCCESS;
	if (session_finish(session, &err) < 0)
		status = action_fail(&err, failure);
	stays &= !session_was_signalled(session);
	if (report(call, session, &comparison, stays, &err) < 0)
		status = action_fail(&err, failure);
	else if (stays)
		browser_show(browser, session_profile(session), &comparison);
	browser_free(TAKE(browser));
	if (!status && child)
		status = child_wait(child);
	return status ?: comparison_exit_status(call, &comparison);
}
