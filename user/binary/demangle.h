/* Turns a linker's name for a function into the programmer's. */
#pragma once

#include "base/memory.h"

/* Whether the name is in the form that C++ and Rust compilers give. */
bool is_mangled(const char *name);

/*
 * The name without parameters, symbol version or hashes, to be freed. A suffix that tells of a
 * part or a copy of the function, such as ".cold", is kept.
 */
char *demangle(const char *name);
