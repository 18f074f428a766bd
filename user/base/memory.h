/* Allocation that aborts when memory runs out, and clean-up at the end of a scope. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX, roundup */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define rounddown(value, step) ((value) - (value) % (step))
#define PRINTF_LIKE(format_arg) __attribute__((format(printf, format_arg, (format_arg) + 1)))
#define UNUSED __attribute__((unused))

/* Sets how malloc gets and returns memory. To be called once, at the start. */
void memory_tune(void);

void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xrealloc(void *memory, size_t size);
void *memory_copy(const void *memory, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1);

/* Returns freed memory to the system, which malloc does not do for blocks amid its heap. */
void memory_trim(void);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* After DEFINE_AUTO(symtab), `AUTO(symtab) *tab` is passed to symtab_free() with its scope. */
#define DEFINE_AUTO(name)                                                                          \
	static inline void name##_cleanup(struct name **owner)                                     \
	{                                                                                          \
		name##_free(*owner);                                                               \
	}
#define AUTO(name) __attribute__((cleanup(name##_cleanup))) struct name
#define AUTO_FREE __attribute__((cleanup(memory_cleanup)))
#define AUTO_FD __attribute__((cleanup(fd_cleanup)))

/* Moves a pointer or a descriptor out of the variable that owns it. */
#define TAKE(owner) TAKE_LEAVING(owner, NULL)
#define TAKE_FD(owner) TAKE_LEAVING(owner, -1)
#define TAKE_LEAVING(owner, nothing)                                                               \
	({                                                                                         \
		__auto_type taken_ = (owner);                                                      \
		(owner) = (nothing);                                                               \
		taken_;                                                                            \
	})

/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void memory_cleanup(void *owner)
{
	free(*(void **)owner);
}

static inline void fd_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
