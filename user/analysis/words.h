/* Comma-separated lists, as options give them and as messages show them. */
#pragma once

#include "base/array.h"

/* A growable array of the items, less blanks around them and empty ones. The list may be NULL. */
char **words_split(const char *list);
void words_cleanup(char ***words);
#define AUTO_WORDS __attribute__((cleanup(words_cleanup)))

bool words_contain(char **words, const char *word);

/* To be freed. */
char *words_join(const char *const *words, size_t count, const char *separator);

/* Rising numbers as "3-5,9", to be freed. */
char *words_of_ranges(const uint32_t *items, size_t count);
