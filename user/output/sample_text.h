/* Samples in the layout of `perf script`, which flame-graph tools and viewers already read. */
#pragma once

#include <stdio.h>

#include "analysis/sample_list.h"

void sample_text_write(const struct sample_list *list, FILE *out);
