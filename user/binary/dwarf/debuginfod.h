/*
 * Downloads debug files from the servers in DEBUGINFOD_URLS. Without that variable it does nothing,
 * and the library, which brings in TLS and more, is never loaded.
 */
#pragma once

#include "binary/elf/build_id.h"

/* One that is all zeros is ready for use. */
struct debuginfod {
	struct debuginfod_session *session;
	bool is_off;	  /* not asked for, not installed, or out of time */
	bool is_deferred; /* nobody may ask yet, since a recording is running */
};

/* Whether the user has named any servers. */
bool debuginfod_is_wanted(void);

/* A descriptor of the debug file, or -1. All calls together take a limited time. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id);
void debuginfod_clear(struct debuginfod *servers);
