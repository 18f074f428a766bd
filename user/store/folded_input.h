/*
 * Reads folded stacks: lines of "comm;root;...;leaf COUNT". A frame that ends in "_[k]" is the
 * kernel's, and a stack whose first frame is "[incomplete]" did not reach its root.
 */
#pragma once

#include "base/file.h"
#include "profile/profile.h"

/* Whether the first line that is not blank or a comment ends in a number. */
bool folded_input_is_likely(const struct file_bytes *file);

int folded_input_read(const struct file_bytes *file, struct profile **out, struct error *err);
