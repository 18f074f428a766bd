/*
 * Errors as values. A function that fails fills in its caller's struct error and returns -1;
 * callers add context on the way up, and main() prints the result once, as one line.
 */
#pragma once

#include "base/memory.h"

struct error {
	char message[1024];
};

void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Macros, so that the compiler can see that each yields -1. */
#define error_set(...) (error_format(__VA_ARGS__), -1)
#define error_from_errno(...) (error_format_errno(__VA_ARGS__), -1) /* "TEXT: strerror" */
#define error_wrap(...) (error_prefix(__VA_ARGS__), -1)		    /* "TEXT: earlier message" */
