#include "output/tree_guides.h"

#include "analysis/words.h"
#include "base/idmap.h"

enum {
	LEVEL_WIDTH = 2,
	COUNT_LEVELS = 2, /* the room that the count of hidden levels takes */
	MIN_LEVELS = COUNT_LEVELS + 2,
};

struct guide {
	uint32_t parent; /* a row, or none */
	uint32_t fork;	 /* the nearest row that is indented, this one included; or none */
	uint32_t level;
	bool has_earlier_sibling, has_later_sibling;
};

struct tree_guides {
	struct guide *rows;
	size_t max_levels;
};

/* Returns the greatest depth. */
static size_t link_rows(const struct table *table, struct guide *rows)
{
	AUTO_ARRAY uint32_t *open = NULL;
	size_t max_depth = 0;

	for (size_t i = 0; i < arrlenu(table->rows); i++) {
		uint32_t sibling = NO_ID;

		while (arrlenu(open) && table->rows[arrlast(open)].depth >= table->rows[i].depth)
			sibling = arrpop(open);
		if (sibling != NO_ID)
			rows[sibling].has_later_sibling = rows[i].has_earlier_sibling = true;
		rows[i].parent = arrlenu(open) ? arrlast(open) : NO_ID;
		max_depth = MAX(max_depth, arrlenu(open));
		arrput(open, i);
	}
	return max_depth;
}

struct tree_guides *tree_guides_new(const struct table *table, size_t max_width)
{
	struct tree_guides *guides = NEW(struct tree_guides);

	guides->rows = xcalloc(arrlenu(table->rows), sizeof(*guides->rows));
	guides->max_levels = MAX(max_width / LEVEL_WIDTH, MIN_LEVELS);
	bool is_roomy = link_rows(table, guides->rows) <= guides->max_levels;

	for (size_t i = 0; i < arrlenu(table->rows); i++) {
		struct guide *row = &guides->rows[i];
		bool is_root = row->parent == NO_ID;
		bool is_indented =
			is_roomy ? !is_root : row->has_earlier_sibling || row->has_later_sibling;

		row->level = (is_root ? 0 : guides->rows[row->parent].level) + is_indented;
		if (is_indented)
			row->fork = i;
		else
			row->fork = is_root ? NO_ID : guides->rows[row->parent].fork;
	}
	return guides;
}

void tree_guides_free(struct tree_guides *guides)
{
	if (guides)
		free(guides->rows);
	free(guides);
}

static size_t hidden_levels(const struct tree_guides *guides, size_t level)
{
	size_t step = guides->max_levels - COUNT_LEVELS;

	if (level <= guides->max_levels)
		return 0;
	return guides->max_levels + (level - guides->max_levels - 1) / step * step;
}

char *tree_guides_text(const struct tree_guides *guides, size_t row, const struct glyphs *glyphs)
{
	size_t hidden = hidden_levels(guides, guides->rows[row].level);
	size_t count = guides->rows[row].level - hidden;
	AUTO_FREE const char **parts = xcalloc(count, sizeof(*parts));
	uint32_t at = guides->rows[row].fork;

	for (size_t i = count; i-- > 0;) {
		const struct guide *fork = &guides->rows[at];

		if (at == row)
			parts[i] = fork->has_later_sibling ? glyphs->fork : glyphs->last_fork;
		else
			parts[i] = fork->has_later_sibling ? glyphs->trunk : "  ";
		at = fork->parent == NO_ID ? NO_ID : guides->rows[fork->parent].fork;
	}

	AUTO_FREE char *lines = words_join(parts, count, "");
	return hidden ? xasprintf("+%-*zu%s", COUNT_LEVELS * LEVEL_WIDTH - 1, hidden, lines)
		      : TAKE(lines);
}
