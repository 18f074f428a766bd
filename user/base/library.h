/* Calls into a library that is opened only when needed, so that it costs nothing at start-up. */
#pragma once

#include <dlfcn.h>

/* `library` is from dlopen(), and `function` is declared by the library's header. */
#define LIBRARY_CALL(library, function, ...)                                                       \
	((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)
