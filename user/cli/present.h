/* Shows one profile: the report on standard output, and the files that -o asks for. */
#pragma once

#include "cli/invocation.h"
#include "segment/load.h"

/* Fails if an export or --tui could not be made, so that this is known before any work is done. */
int present_check(const struct invocation *call, struct error *err);

/* Whether there is anything to show, and whether that needs the code of hot functions. */
bool present_is_wanted(const struct options *options);
bool present_needs_code(const struct options *options);

/* The most that any view, filter or output needs to know of the sampled addresses. */
enum detail present_detail(const struct options *options);

/* The name of the function whose code is all that the view needs, or NULL. */
const char *present_code_name(const struct options *options);

/* Adds any code that the view needs to the profile. A closed pipe is no error. */
int present(const struct invocation *call, struct profile *profile, struct error *err);

/* The same for a comparison. */
int present_diff(const struct invocation *call, const struct diff *diff, struct error *err);
