/* Says how to get the debug information that a binary lacks. */
#pragma once

/* An imperative phrase, to be freed. It names the Debian package that has the file, if any. */
char *debug_package_advice(const char *path);
