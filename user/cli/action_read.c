#include <errno.h>
#include <stdio.h>

#include "cli/actions.h"
#include "cli/browser.h"
#include "cli/present.h"
#include "segment/load.h"
#include "store/store.h"

static int hint_at_usage(void)
{
	log_error("there is no " DEFAULT_PROFILE " here to report on; try one of these:");
	fputs("  sudo bpfprof -p PID        record a running process until Ctrl-C\n"
	      "  sudo bpfprof -- COMMAND    record a command\n"
	      "  bpfprof -i FILE            read a saved profile, or perf.data\n"
	      "  bpfprof --help\n",
	      stderr);
	return EXIT_USAGE;
}

static int load(const struct invocation *call, struct profile **out, struct error *err)
{
	const struct options *options = call->options;
	AUTO_LOAD_OPTIONS struct load_options how = {
		.search = call->search,
		.settings = {
		.detail = options->save_path ? DETAIL_CODE : present_detail(options),
		.with_types = options_need_types(options),
		.code_name = options->save_path ? NULL : present_code_name(options),
		},
	};

	if (!options->inputs)
		return profile_load(DEFAULT_PROFILE, &how, out, err);
	return profile_load_all(options->inputs, arrlenu(options->inputs), &how, out, err);
}

static int save(const struct invocation *call, const struct profile *profile, struct error *err)
{
	const char *path = call->options->save_path;

	if (!path)
		return 0;
	if (store_save(profile, path, call->user, err) < 0)
		return -1;
	log_note("wrote %s", path);
	return 0;
}

int action_read(const struct invocation *call)
{
	AUTO(profile) *profile = NULL;
	struct error err;

	if (!call->options->inputs) {
		store_mention_leftovers(DEFAULT_PROFILE, call->user);
		if (access(DEFAULT_PROFILE, F_OK) < 0 && errno == ENOENT)
			return hint_at_usage();
	}
	if (present_check(call, &err) < 0 || load(call, &profile, &err) < 0 ||
	    save(call, profile, &err) < 0 || present(call, profile, &err) < 0 ||
	    (call->options->tui && browse(call, profile, NULL, &err) < 0))
		return action_fail(&err, EXIT_FAILURE);
	return EXIT_SUCCESS;
}
