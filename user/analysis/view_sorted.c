/* Samples grouped by any keys. The groups form a tree with a level for each key. */
#include "analysis/view_parts.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/sort_keys.h"
#include "analysis/words.h"

enum {
	FLAT_ROWS = 30,
	OUTER_ROWS = 10,
	INNER_ROWS = 5,
};

static const char default_keys[] = "comm,object,function";

struct sorted_level {
	const struct sort_key *key;
	struct intern *values;	       /* of struct key_value */
	uint32_t *value_of;	       /* by the source's row plus 1; the value's id plus 1 */
	size_t cells[KEY_MAX_MEMBERS]; /* which column each member goes to */
};

struct sorted_group {
	struct weight weight;
	const struct sorted_level *level;
	const struct key_value *value;
	uint32_t parent;
	uint32_t depth;	    /* how many keys it has a value for; group 0, the root, has none */
	uint32_t *children; /* growable array */
};

struct grouping {
	const struct view_part *part;
	struct sorted_level *levels;
	struct sorted_group *groups;
	struct table *table;
};

static uint32_t value_id(const struct view_part *part, struct sorted_level *level, uint32_t row)
{
	uint32_t *known = &level->value_of[row == NO_ID ? 0 : row + 1];

	if (!*known) {
		struct key_value value =
			level->key->value(part->selection->profile, row, part->report);

		*known = intern_bytes(level->values, &value, sizeof(value)) + 1;
	}
	return *known - 1;
}

/* Moves each sample down to a group of this level. Short loops let their cache misses overlap. */
static void split_groups(struct grouping *grouping, struct sorted_level *level, uint32_t *group_of)
{
	const struct selection *selection = grouping->part->selection;
	const struct sample *samples = selection->profile->samples;
	size_t count = arrlenu(selection->samples);
	AUTO_FREE uint32_t *values = xcalloc(count, sizeof(*values));
	AUTO_IDMAP struct idmap children = { 0 };

	for (size_t i = 0; i < count; i++)
		values[i] = key_source_row(selection->profile, level->key->source,
					   &samples[selection->samples[i]]);
	for (size_t i = 0; i < count; i++)
		values[i] = value_id(grouping->part, level, values[i]);
	for (size_t i = 0; i < count; i++) {
		uint32_t *child = idmap_slot(&children, idmap_pair(group_of[i], values[i]));

		if (*child == NO_ID) {
			struct sorted_group group = { .parent = group_of[i],
						      .level = level,
						      .value = (const void *)intern_get(
							      level->values, values[i]),
						      .depth = level - grouping->levels + 1 };

			*child = arrlenu(grouping->groups);
			arrput(grouping->groups, group);
		}
		group_of[i] = *child;
		weight_add(&grouping->groups[*child].weight, &samples[selection->samples[i]]);
	}
}

static void add_groups(struct grouping *grouping)
{
	AUTO_FREE uint32_t *group_of =
		xcalloc(arrlenu(grouping->part->selection->samples), sizeof(*group_of));

	arrput(grouping->groups, (struct sorted_group){ 0 });
	array_for_each(level, grouping->levels)
		split_groups(grouping, level, group_of);
}

static int compare_labels(struct cell a, struct cell b)
{
	if (a.kind != b.kind)
		return COMPARE(a.kind, b.kind);
	return a.kind == CELL_TEXT ? strcmp(a.text, b.text) : COMPARE(a.count, b.count);
}

/* For groups of one depth. The outermost key that differs breaks a tie. */
static int compare_groups(const void *a, const void *b, void *context)
{
	const struct grouping *grouping = context;
	const struct sorted_group *x = &grouping->groups[*(const uint32_t *)a];
	const struct sorted_group *y = &grouping->groups[*(const uint32_t *)b];
	int order = weight_compare(x->weight, y->weight);

	if (order)
		return order;
	while (x->parent != y->parent) {
		x = &grouping->groups[x->parent];
		y = &grouping->groups[y->parent];
	}
	return compare_labels(x->value->label, y->value->label) ?: COMPARE(x, y);
}

static size_t find_or_add_column(struct column **columns, const char *key)
{
	for (size_t i = 0; i < arrlenu(*columns); i++) {
		if ((*columns)[i].key && strcmp((*columns)[i].key, key) == 0)
			return i;
	}
	arrput(*columns, (struct column){ .key = key });
	return arrlenu(*columns) - 1;
}

/* The columns: these, then the labels, then the keys' members, and last the totals for programs. */
enum {
	SHARE_CELL,
	AMOUNT_CELL,
	FIRST_LABEL_CELL,
};

static const char *const total_keys[] = { "samples", "period", "percent" };

static void add_table(struct grouping *grouping)
{
	const struct view_part *part = grouping->part;
	AUTO_ARRAY struct column *columns = NULL;
	AUTO_ARRAY const char **names = NULL;

	arrput(columns, ((struct column){ NULL, "Share", SHARE_FLAGS }));
	arrput(columns, part_amount_column(part));
	array_for_each(level, grouping->levels) {
		arrput(names, level->key->name);
		if (!part->options->hierarchy)
			arrput(columns,
			       ((struct column){ NULL, level->key->title, level->key->flags }));
	}
	if (part->options->hierarchy)
		arrput(columns, ((struct column){ NULL, "Group", COLUMN_SHRINK | COLUMN_INDENT }));
	array_for_each(level, grouping->levels) {
		for (size_t i = 0; i < KEY_MAX_MEMBERS && level->key->members[i]; i++)
			level->cells[i] = find_or_add_column(&columns, level->key->members[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(total_keys); i++)
		find_or_add_column(&columns, total_keys[i]);

	AUTO_FREE char *list = words_join(names, arrlenu(names), ", ");
	grouping->table = part_add_table(part, "rows", report_format(part->report, "By %s", list),
					 columns, arrlenu(columns));
}

/* Among names, a bare number would not say what it is. */
static struct cell nested_label(const struct grouping *grouping, const struct sorted_group *group)
{
	struct cell label = group->value->label;

	if (label.kind != CELL_COUNT)
		return label;
	return text_cell(report_format(grouping->part->report, "%s %" PRIu64,
				       group->level->key->name, label.count));
}

static void add_row(const struct grouping *grouping, const struct sorted_group *group)
{
	const struct view_part *part = grouping->part;
	size_t count = grouping->table->column_count;
	AUTO_FREE struct cell *cells = xcalloc(count, sizeof(*cells));
	struct cell *totals = &cells[count - ARRAY_SIZE(total_keys)];
	bool is_nested = part->options->hierarchy;

	for (const struct sorted_group *at = group; at->depth; at = &grouping->groups[at->parent]) {
		const struct key_value *value = at->value;

		for (size_t i = 0; i < KEY_MAX_MEMBERS; i++) {
			if (value->members[i].kind != CELL_NULL)
				cells[at->level->cells[i]] = value->members[i];
		}
		if (!is_nested)
			cells[FIRST_LABEL_CELL + at->depth - 1] = value->label;
	}
	if (is_nested)
		cells[FIRST_LABEL_CELL] = nested_label(grouping, group);
	cells[AMOUNT_CELL] = part_amount(part, group->weight);
	totals[0] = COUNT_CELL(group->weight.samples);
	totals[1] = COUNT_CELL(group->weight.period);
	totals[2] = cells[SHARE_CELL] = part_share(part, group->weight);
	table_add_row(grouping->table, cells)->depth = is_nested ? group->depth - 1 : 0;
}

/* In a flat table, all the innermost groups are children of the root. Returns how many rows. */
static size_t link_groups(struct grouping *grouping)
{
	bool is_nested = grouping->part->options->hierarchy;
	size_t count = 0;

	for (size_t i = 1; i < arrlenu(grouping->groups); i++) {
		const struct sorted_group *group = &grouping->groups[i];

		if (is_nested || group->depth == arrlenu(grouping->levels)) {
			arrput(grouping->groups[is_nested ? group->parent : 0].children, i);
			count++;
		}
	}
	return count;
}

/* The row limit is for each group's children. */
static void add_rows(struct grouping *grouping)
{
	const struct view_options *options = grouping->part->options;
	uint64_t min_period = part_min_period(grouping->part, options->hierarchy ? 0.5 : 0);
	size_t outer_rows = options->hierarchy ? OUTER_ROWS : FLAT_ROWS;
	size_t count = link_groups(grouping);
	AUTO_ARRAY uint32_t *pending = NULL;

	arrput(pending, 0);
	while (arrlenu(pending)) {
		struct sorted_group *group = &grouping->groups[arrpop(pending)];
		size_t limit = view_row_limit(options, group->depth ? INNER_ROWS : outer_rows);

		if (group->depth)
			add_row(grouping, group);
		array_sort_with(group->children, compare_groups, grouping);
		for (size_t i = MIN(limit, arrlenu(group->children)); i-- > 0;) {
			if (grouping->groups[group->children[i]].weight.period >= min_period)
				arrput(pending, group->children[i]);
		}
	}
	grouping->table->rows_cut = count - arrlenu(grouping->table->rows);
}

static void add_part(const struct view_part *part, const void *context)
{
	const struct sort_key *const *keys = context;
	struct grouping grouping = { .part = part };

	array_for_each(key, keys) {
		size_t size = key_source_size(part->selection->profile, (*key)->source) + 1;
		struct sorted_level level = { .key = *key,
					      .values = intern_new(),
					      .value_of = xcalloc(size, sizeof(uint32_t)) };

		arrput(grouping.levels, level);
	}
	add_groups(&grouping);
	add_table(&grouping);
	add_rows(&grouping);

	array_for_each(level, grouping.levels) {
		intern_free(level->values);
		free(level->value_of);
	}
	array_for_each(group, grouping.groups)
		arrfree(group->children);
	arrfree(grouping.levels);
	arrfree(grouping.groups);
}

int view_sorted(const struct selection *selection, const struct view_options *options,
		struct report *report, struct error *err)
{
	AUTO_ARRAY const struct sort_key **keys = NULL;

	if (sort_keys_parse(options->sort_keys ?: default_keys, &keys, err) < 0)
		return -1;
	view_add_parts(selection, options, report, add_part, keys);
	return 0;
}
