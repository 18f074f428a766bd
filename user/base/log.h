/* One-line messages on standard error. Their text is made printable, so it may hold any name. */
#pragma once

#include "base/memory.h"

enum log_level {
	LOG_ERROR, /* -q */
	LOG_NOTE,
	LOG_DEBUG, /* -v */
};

void log_set_level(enum log_level level);
bool log_enabled(enum log_level level);
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_error(...) log_line(LOG_ERROR, __VA_ARGS__)
#define log_note(...) log_line(LOG_NOTE, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)
