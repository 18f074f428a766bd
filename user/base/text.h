/* Makes names from a profiled program safe to show. */
#pragma once

/*
 * Replaces, in place, each byte of a control character (C0, C1, DEL, a change of writing direction)
 * or of invalid UTF-8 with '?'. What remains is valid UTF-8 that cannot steer a terminal or end a
 * line. Returns its argument.
 */
char *text_make_printable(char *text);
