#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define STB_DS_IMPLEMENTATION
#include "base/array.h"

static void *checked(void *memory)
{
	if (!memory) {
		fputs("bpfprof: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *memory, size_t size)
{
	return checked(realloc(memory, size ?: 1));
}

void *memory_copy(const void *memory, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text);
}
