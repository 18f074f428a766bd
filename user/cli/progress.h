/* The line on the terminal that counts seconds and samples while recording. */
#pragma once

#include "base/memory.h"

struct progress {
	bool is_enabled;
	bool shares_terminal; /* with a launched command */
	int drawn_width;      /* 0 if it is not on show */
	uint64_t due_ns;
};

/* It is enabled only if notes are, and go to a terminal. */
struct progress progress_begin(bool shares_terminal);

/* Draws the line if it is time to. */
void progress_update(struct progress *progress, uint64_t elapsed_ns, uint64_t sample_count);
void progress_erase(struct progress *progress);
