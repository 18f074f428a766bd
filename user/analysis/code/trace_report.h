/* How far emulated traces got, which tells a reader what the branch views could not see. */
#pragma once

#include "analysis/view.h"

/* Adds the tables "trace_ends" and "coverage". */
void report_traces(struct report *report, const struct selection *selection,
		   const struct view_options *options);
