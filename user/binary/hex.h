/* The hexadecimal fields that begin each line of kallsyms and of a perf map. */
#pragma once

#include "base/memory.h"

static inline int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Reads a number, with or without "0x", and the blanks after it. Another field must follow. */
static inline bool hex_field(const char **cursor, const char *end, uint64_t *out)
{
	const char *at = *cursor;
	uint64_t value = 0;

	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;

	const char *digits = at;
	for (int digit; at < end && (digit = hex_digit(*at)) >= 0 && !(value >> 60); at++)
		value = value << 4 | digit;

	const char *blanks = at;
	while (at < end && (*at == ' ' || *at == '\t'))
		at++;
	*out = value;
	*cursor = at;
	return digits < blanks && blanks < at && at < end;
}
