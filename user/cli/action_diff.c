#include "cli/actions.h"
#include "cli/browser.h"
#include "cli/present.h"

int action_diff(const struct invocation *call)
{
	AUTO_COMPARISON struct comparison comparison = { 0 };
	struct error err;

	if (present_check(call, &err) < 0 || comparison_of_files(call, &comparison, &err) < 0 ||
	    present_diff(call, comparison.diff, &err) < 0 ||
	    (call->options->tui && browse(call, comparison.loaded[NEW], &comparison, &err) < 0))
		return action_fail(&err, EXIT_FAILURE);
	return comparison_exit_status(call, &comparison);
}
