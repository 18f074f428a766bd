/* Fits printable UTF-8 text into a number of terminal columns. Results are to be freed. */
#pragma once

#include "base/memory.h"

size_t text_width(const char *text);

/* How many bytes from the start of the text fit. */
size_t text_fitting_bytes(const char *text, size_t width);

/* The same, ending between words. A word longer than a line stays whole, since it may be a path. */
size_t text_line_bytes(const char *text, size_t width);

/* Cuts the end off. */
char *shorten_end(const char *text, size_t width, const char *ellipsis);

/*
 * Gives up what tells least first: of a C++ or Rust name, the template arguments from the innermost
 * out and then the leading scopes; of a path, the leading folders; of anything, the middle.
 */
char *shorten_name(const char *name, size_t width, const char *ellipsis);
