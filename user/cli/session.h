/*
 * One recording, from opening the events to naming the saved file. It runs in steps, so that a
 * live view can draw between them:
 *
 *	session_open(), session_start()
 *	while (session_step(session, -1))
 *		continue;
 *	session_finish(), and for a report session_read_back()
 *
 * From the first of these until session_finish(), SIGINT, SIGTERM and SIGHUP end the recording.
 */
#pragma once

#include "cli/child.h"
#include "cli/invocation.h"
#include "profile/profile.h"

struct session;

/*
 * Does all that can fail before a recording. `child` is the launched command, not yet released, or
 * NULL. It and the invocation must outlive the session.
 */
int session_open(const struct invocation *call, struct child *child, struct session **out,
		 struct error *err);
void session_free(struct session *session);
DEFINE_AUTO(session)

/* Fails only if the command cannot be run. */
int session_start(struct session *session, struct error *err);

/*
 * Waits a tenth of a second at most, and less if `wake_fd`, which may be -1, becomes readable. Then
 * does the work that is due. Returns false once the recording should end.
 */
bool session_step(struct session *session, int wake_fd);

/* Stops, asks a command that is still running to end, and saves. A failure loses no sample. */
int session_finish(struct session *session, struct error *err);

/* Puts the whole recording together from what was saved and what is still in memory. */
int session_read_back(struct session *session, struct error *err);

/* After session_read_back(). Owned by the session. */
struct profile *session_profile(const struct session *session);

/* With --tui, while recording: a profile of the last seconds, as in segment/window.h. */
struct profile *session_recent(const struct session *session);
void session_update_recent(struct session *session, uint64_t span_ns);
void session_fetch_recent_code(struct session *session, const char *function);

/* Whether a signal came to end the recording. */
bool session_was_signalled(const struct session *session);

/* Whether session_finish() gave a file its name. */
bool session_is_saved(const struct session *session);
