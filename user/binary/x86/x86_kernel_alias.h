/* Functions to which an x86 kernel gives several names, the first of them not the usual one. */
#pragma once

/* A name that the function may have besides, and is better known by, or NULL. To be freed. */
char *x86_kernel_better_alias(const char *name);
