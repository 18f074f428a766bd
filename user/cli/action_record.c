#include "cli/actions.h"
#include "cli/comparison.h"
#include "cli/present.h"
#include "cli/session.h"

static int fork_command(const struct invocation *call, struct child **out, struct error *err)
{
	const struct options *options = call->options;
	bool stdout_is_parsed = options->format && !(options->format->traits & FORMAT_FOR_PEOPLE);
	struct child_config config = {
		.command = options->command,
		.user = options->as_root ? NULL : call->invoker,
		.stdin_fd = STDIN_FILENO,
		.stdout_fd = stdout_is_parsed ? STDERR_FILENO : STDOUT_FILENO,
		.stderr_fd = STDERR_FILENO,
	};

	return options->command ? child_fork(&config, out, err) : 0;
}

static int report(const struct invocation *call, struct session *session,
		  struct comparison *comparison, struct error *err)
{
	const struct diff_request *diff = &call->options->diff;

	if (diff->is_wanted && !comparison->loaded[OLD])
		log_line(
			diff->options.has_gate ? LOG_ERROR : LOG_NOTE,
			"%sthere is no earlier recording to compare with; the next will be compared with this one",
			diff->options.has_gate ? "could not decide: " : "");
	if (!present_is_wanted(call->options) && !diff->options.has_gate)
		return 0;
	if (session_read_back(session, err) < 0)
		return -1;
	if (!comparison->loaded[OLD])
		return present(call, session_profile(session), err);
	if (comparison_with_recording(call, comparison, session_profile(session), err) < 0)
		return -1;
	return present_diff(call, comparison->diff, err);
}

int action_record(const struct invocation *call)
{
	int failure = call->options->command ? EXIT_OWN_FAILURE : EXIT_FAILURE;
	AUTO(child) *child = NULL;
	AUTO(session) *session = NULL;
	AUTO_COMPARISON struct comparison comparison = { 0 };
	struct error err;

	if (present_check(call, &err) < 0 || fork_command(call, &child, &err) < 0 ||
	    (call->options->diff.is_wanted &&
	     comparison_load_previous(call, &comparison, &err) < 0) ||
	    session_open(call, child, &session, &err) < 0)
		return action_fail(&err, failure);
	if (session_start(session, &err) < 0)
		return action_fail(&err, child_wait(child));
	while (session_step(session, -1))
		continue;

	/* A recording that could not be saved is still reported. */
	int status = EXIT_SUCCESS;
	if (session_finish(session, &err) < 0)
		status = action_fail(&err, failure);
	if (report(call, session, &comparison, &err) < 0)
		status = action_fail(&err, failure);
	if (!status && child)
		status = child_wait(child);
	return status ?: comparison_exit_status(call, &comparison);
}
