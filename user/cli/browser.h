/* Runs the interactive view of --tui: on a recording as it is made, and on finished profiles. */
#pragma once

#include "cli/comparison.h"
#include "cli/session.h"

struct browser;

/* Fails if there is no terminal, so that this is known before any work is done. */
int browser_check(struct error *err);

/* From here on, output for the terminal is held back. Call before forking a command. */
int browser_new(const struct invocation *call, struct browser **out, struct error *err);

/* Gives the terminal back, and prints what was held. */
void browser_free(struct browser *browser);
DEFINE_AUTO(browser)

/* Takes the terminal. Call after forking a command and before opening a session. */
int browser_open(struct browser *browser, struct error *err);

/* Steps a session until its recording should end. Returns false if the user has also left. */
bool browser_follow(struct browser *browser, struct session *session);

/* Until the user leaves. `comparison` is NULL, empty, or has the profile as its new side. */
void browser_show(struct browser *browser, struct profile *profile,
		  const struct comparison *comparison);

/* All of the above for a finished profile. */
int browse(const struct invocation *call, struct profile *profile,
	   const struct comparison *comparison, struct error *err);
