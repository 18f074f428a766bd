#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define ERASE_TO_END "\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define TO_RIGHT_MARGIN_LESS "\033[999C\033[%dD"

/* Each line that a command scrolls past can keep a copy, so draw seldom beside one. */
#define ALONE_INTERVAL_NS (200 * NS_PER_MS)
#define SHARED_INTERVAL_NS NS_PER_SECOND

static uint64_t interval_ns(const struct progress *progress)
{
	return progress->shares_terminal ? SHARED_INTERVAL_NS : ALONE_INTERVAL_NS;
}

struct progress progress_begin(bool shares_terminal)
{
	struct progress progress = {
		.is_enabled = log_enabled(LOG_NOTE) && isatty(STDERR_FILENO) &&
			      strcmp(getenv("TERM") ?: "", "dumb") != 0,
		.shares_terminal = shares_terminal,
	};

	progress.due_ns = interval_ns(&progress);
	return progress;
}

static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

/* Beside a command it keeps to the right margin, and leaves the cursor where it was. */
static void draw(struct progress *progress, const char *text)
{
	int width = strlen(text);

	if (progress->shares_terminal)
		fprintf(stderr, SAVE_CURSOR TO_RIGHT_MARGIN_LESS ERASE_TO_END "%s" RESTORE_CURSOR,
			MAX(width, progress->drawn_width), text);
	else
		fprintf(stderr, "\r" ERASE_TO_END "%s\r", text);
	progress->drawn_width = width;
}

void progress_update(struct progress *progress, uint64_t elapsed_ns, uint64_t sample_count)
{
	char text[64];

	if (!progress->is_enabled || elapsed_ns < progress->due_ns || is_in_background())
		return;
	snprintf(text, sizeof(text), "%.1f s, %" PRIu64 " sample%s",
		 (double)elapsed_ns / NS_PER_SECOND, sample_count, text_plural(sample_count));
	draw(progress, text);
	progress->due_ns = elapsed_ns + interval_ns(progress);
}

void progress_erase(struct progress *progress)
{
	if (progress->drawn_width)
		draw(progress, "");
}
