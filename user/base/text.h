/* Small helpers for strings, and making names from a profiled program safe to show. */
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The ending of a noun that follows this number. */
static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* For reading UTF-8, whatever the user's locale. */
locale_t text_utf8_locale(void);

/*
 * Replaces, in place, each byte of a control character (C0, C1, DEL, a change of writing direction)
 * or of invalid UTF-8 with '?'. What remains is valid UTF-8 that cannot steer a terminal or end a
 * line. Returns its argument.
 */
char *text_make_printable(char *text);
