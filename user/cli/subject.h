/* Words for what is being recorded. Each result is to be freed. */
#pragma once

#include "cli/options.h"

/* For the note at the start: "process 120", "the whole system". */
char *subject_name(const struct options *options);

/* For the profile: the same, but the command line of a single process that has one. */
char *subject_command(const struct options *options);
