#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void compose(struct error *err, const char *cause, const char *format, va_list args)
{
	int saved_errno = errno;

	vsnprintf(err->message, sizeof(err->message), format, args);
	if (cause) {
		size_t used = strlen(err->message);

		snprintf(err->message + used, sizeof(err->message) - used, ": %s", cause);
	}
	errno = saved_errno;
}

void error_format(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(err, NULL, format, args);
	va_end(args);
}

void error_format_errno(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(err, strerror(errno), format, args);
	va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
	AUTO_FREE char *cause = xstrdup(err->message);
	va_list args;

	va_start(args, format);
	compose(err, cause, format, args);
	va_end(args);
}
