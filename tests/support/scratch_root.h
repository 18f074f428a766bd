/* A temporary folder that stands for a process's root, with a /tmp in it. */
#pragma once

#include "base/memory.h"

struct scratch_root {
	char *path;
	int fd;
};

struct scratch_root *scratch_root_new(void);
void scratch_root_free(struct scratch_root *root);
DEFINE_AUTO(scratch_root)

/* Creates the file if need be. `name` is relative. */
void scratch_root_append(const struct scratch_root *root, const char *name, const char *text);
