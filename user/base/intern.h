/*
 * Gives each distinct byte string a small id, counting from 0, and keeps one copy of it. A copy
 * ends in a NUL, is aligned for any record, and stays in place until the table is freed.
 */
#pragma once

#include "base/memory.h"

struct intern;

struct intern *intern_new(void);
void intern_free(struct intern *table);
DEFINE_AUTO(intern)

uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size);
uint32_t intern_string(struct intern *table, const char *text);

const char *intern_get(const struct intern *table, uint32_t id);
size_t intern_size(const struct intern *table, uint32_t id);
uint32_t intern_count(const struct intern *table);
size_t intern_total_size(const struct intern *table);
