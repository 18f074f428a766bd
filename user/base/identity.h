/*
 * A user's rights: those of a profiled process, or of whoever ran sudo. A thread of a process that
 * runs as root can borrow them for a while, and its other threads stay as they are.
 *
 * Most file systems look only at a thread's file-system ids and groups. A FUSE mount that its user
 * has not shared admits no thread, not even root's, unless the real, effective and saved ids are
 * that user's too. But a user may signal such a thread, and so stop or kill its whole process.
 */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct identity {
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* growable array, owned by whoever fills it in */
};

enum identity_extent {
	IDENTITY_FOR_FILES,
	IDENTITY_WHOLE, /* only for whoever ran us, or in a process that we can afford to lose */
};

struct identity_loan {
	bool is_active, is_whole;
	struct identity before;
	uid_t uids[3]; /* real, effective and saved, before a whole loan */
	gid_t gids[3];
};

/*
 * Makes the calling thread open and create files with no more rights than `who` has, until the
 * loan is ended. Does nothing if `who` is NULL or if we are not root.
 */
struct identity_loan identity_borrow(const struct identity *who, enum identity_extent extent);
void identity_return(struct identity_loan *loan);

/* Borrows for the rest of the scope. */
#define AS_IDENTITY(who, extent)                                                                   \
	__attribute__((cleanup(identity_return), unused)) struct identity_loan loan_ =             \
		identity_borrow(who, extent)
