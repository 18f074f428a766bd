/* The options as they were given, before they are checked against each other. */
#pragma once

#include "cli/options.h"

struct option_draft {
	struct options *options;
	struct error *err;

	/* The long name of the last one given, for messages; NULL for none. */
	const char *recording_option, *diff_option;

	bool no_branch, quiet, verbose;
};

/* Refuses options that conflict, and fills in the defaults and what one option implies. */
int option_draft_settle(const struct option_draft *draft);
