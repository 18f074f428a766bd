#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define STB_DS_IMPLEMENTATION
#include "base/array.h"

enum {
	MIN_HUGE_BYTES = 16 << 20,
	MIN_MAPPED_BYTES = 1 << 20,
	MAX_SPARE_HEAP_BYTES = 2 << 20,
};

/*
 * Left to itself, malloc takes ever larger blocks from its heap as large ones are freed. There they
 * stay resident after use, are copied in order to grow, and are cleared page by page by calloc().
 */
void memory_tune(void)
{
	mallopt(M_MMAP_THRESHOLD, MIN_MAPPED_BYTES);
	mallopt(M_TRIM_THRESHOLD, MAX_SPARE_HEAP_BYTES);
}

/* Page faults would else take much of the time that it takes to fill a large block. */
static void *prefer_huge_pages(void *block)
{
	size_t size = malloc_usable_size(block);

	/* All its pages: malloc moves a mapping without copying only while it is in one piece. */
	if (size >= MIN_HUGE_BYTES) {
		size_t lead = (uintptr_t)block % getpagesize();

		madvise((char *)block - lead, lead + size, MADV_HUGEPAGE);
	}
	return block;
}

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
	return prefer_huge_pages(checked(malloc(size ?: 1)));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *memory, size_t size)
{
	return prefer_huge_pages(checked(realloc(memory, size ?: 1)));
}

void memory_trim(void)
{
	malloc_trim(0);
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
