/* Answers a call in perf's style, or with a slip in it, with the call that was meant. */
#pragma once

#include "base/error.h"

/* Explains the first word of argv that is neither an option nor its value. Always returns -1. */
int hint_for_stray_word(char *const *argv, char *const *word, struct error *err);

/* The words as one would type them to a shell, to be freed. */
char *shell_join(char *const *words);
