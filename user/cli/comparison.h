/* The two sides of --diff: loaded, filtered and compared. */
#pragma once

#include "analysis/diff/diff.h"
#include "cli/invocation.h"

struct comparison {
	struct profile *loaded[SIDE_COUNT]; /* NULL for a side that is borrowed */
	struct selection *selections[SIDE_COUNT];
	struct diff *diff;
};

void comparison_clear(struct comparison *comparison);
#define AUTO_COMPARISON __attribute__((cleanup(comparison_clear)))

/* Compares the files that the options name, or else the last two recordings. */
int comparison_of_files(const struct invocation *call, struct comparison *out, struct error *err);

/* Loads the file that a recording is about to replace. Without one, the old side stays NULL. */
int comparison_load_previous(const struct invocation *call, struct comparison *out,
			     struct error *err);

/* Compares that with the recording, which must outlive the comparison. */
int comparison_with_recording(const struct invocation *call, struct comparison *comparison,
			      struct profile *recording, struct error *err);

/* EXIT_REGRESSION if --fail-above finds one, else 0. Says why, unless the report has. */
int comparison_exit_status(const struct invocation *call, const struct comparison *comparison);
