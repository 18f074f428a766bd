/*
 * The interactive terminal view. It runs in steps, so that a recording can go on between them:
 *
 *	tui_open(), tui_show()
 *	while (tui_step(tui))
 *		wait until tui_fd() is readable, for TUI_MAX_WAIT_MS at most
 *
 * tui_state says what is shown, tui_keys changes that, and tui_draw puts it on a tui_screen.
 */
#pragma once

#include "analysis/diff/diff.h"

enum {
	TUI_MAX_WAIT_MS = 200
};

/* What is browsed. The profiles must last until another source is shown or the view is freed. */
struct tui_source {
	struct profile *profile;
	struct profile *old_profile; /* with which it is compared, or NULL */
	const struct diff_options *diff_options;

	/* Each adds to a profile what a view will need. `function` NULL means the hot ones. */
	void (*fetch_code)(void *context, struct profile *profile, const char *function);
	void (*fetch_types)(void *context, struct profile *profile);

	/* Makes the profile hold a recording's latest samples. NULL unless one is running. */
	void (*update)(void *context, uint64_t span_ns);
	void *context;
};

/* What it points to must outlive the view. */
struct tui_config {
	int terminal_fd; /* open for reading and writing */
	int output_fd;	 /* a growing file of notes and of a command's output */
	view_fn *first_view;
	struct view_options view_options;
	struct filter filter;
};

struct tui;

/* Takes over the terminal. Only one can be open at a time. */
int tui_open(const struct tui_config *config, struct tui **out, struct error *err);

/* Gives the terminal back, as a fatal signal also does. */
void tui_free(struct tui *tui);
DEFINE_AUTO(tui)

/* The user keeps their place, as far as the new source has it. */
void tui_show(struct tui *tui, const struct tui_source *source);

/* Says what is keeping us from the next step. */
void tui_say_busy(struct tui *tui, const char *text);

int tui_fd(const struct tui *tui);

/* Acts on the keys that are waiting, and draws. Returns false once the user has left. */
bool tui_step(struct tui *tui);

/* Whether the user has asked to end the recording and go on browsing. */
bool tui_wants_stop(const struct tui *tui);
