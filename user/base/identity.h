/* A user's rights: those of a profiled process, or of whoever ran sudo. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

struct identity {
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* growable array, owned by whoever fills it in */
};

struct identity_loan {
	bool is_active;
	struct identity before;
};

/*
 * Makes the calling thread open and create files with no more rights than `who` has, until the
 * loan is ended. Does nothing if `who` is NULL or if we are not root.
 */
struct identity_loan identity_borrow(const struct identity *who);
void identity_return(struct identity_loan *loan);

/* Borrows for the rest of the scope. */
#define AS_IDENTITY(who)                                                                           \
	__attribute__((cleanup(identity_return), unused)) struct identity_loan loan_ =             \
		identity_borrow(who)
