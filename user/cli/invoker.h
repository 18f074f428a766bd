/* The user who ran sudo, on whose behalf we run commands and keep files. */
#pragma once

#include "base/identity.h"

struct invoker {
	struct identity identity;
	char *name, *home; /* NULL if the user has no entry in the password database */
};

/* NULL unless we are root and sudo says that another user called. */
struct invoker *invoker_find(void);
void invoker_free(struct invoker *invoker);
DEFINE_AUTO(invoker)

/* Makes this process that user's for good, with their groups and HOME. Fails with errno. */
int invoker_become(const struct invoker *invoker);
