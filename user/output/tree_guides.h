/*
 * The lines that show a tree's shape to the left of its rows. Where there is no room to indent
 * every level, an only child stands straight below its parent; where even that is too deep, the
 * indentation starts again after a count of the levels left out.
 */
#pragma once

#include "output/table_layout.h"

struct tree_guides;

struct tree_guides *tree_guides_new(const struct table *table, size_t max_width);
void tree_guides_free(struct tree_guides *guides);

/* What goes before a row's name, to be freed. */
char *tree_guides_text(const struct tree_guides *guides, size_t row, const struct glyphs *glyphs);
