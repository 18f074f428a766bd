/* A report's cells as words for people, whatever draws them. */
#pragma once

#include "analysis/report.h"

/* Printable text, to be freed. `flags` are those of the cell's column. */
char *cell_text(const struct cell *cell, unsigned flags);
