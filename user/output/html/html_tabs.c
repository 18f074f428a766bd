#include "output/html/html_tabs.h"

#include <math.h>
#include <string.h>

#include "analysis/code/branch_report.h"
#include "output/cell_text.h"

enum {
	TABLE_ROWS = 200,
	LISTINGS = 50,
	LAYOUTS = 20,
};

#define MIN_TREE_PERCENT 0.5

struct tab_maker {
	json_object *tab;
	const struct selection *selection;
	struct view_options options;
};

static void add_strings(json_object *array, const char **lines)
{
	array_for_each(line, lines)
		json_push_text(array, *line);
}

void html_add_lines(json_object *object, const struct report *report)
{
	add_strings(json_put_array(object, "headlines"), report->headlines);
	add_strings(json_put_array(object, "notes"), report->notes);
}

static bool has_key(const char *key, const char *wanted)
{
	return key && strcmp(key, wanted) == 0;
}

static struct cell cell_by_key(const struct table *table, size_t row, const char *key)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (has_key(table->columns[i].key, key))
			return table_row_cells(table, row)[i];
	}
	return NULL_CELL;
}

/* Empty if there is no such text. */
static const char *text_by_key(const struct table *table, size_t row, const char *key)
{
	struct cell cell = cell_by_key(table, row, key);

	return cell.kind == CELL_TEXT ? cell.text : "";
}

/* A diff writes its amounts for people as text, with their numbers in other columns. */
static struct cell value_of(const struct table *table, size_t row, size_t column)
{
	static const struct {
		const char *title, *key;
	} amounts[] = {
		{ "Old", "old" }, { "New", "new" }, { "Change", "difference" }, { "Ratio", "ratio" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
		if (has_key(table->columns[column].title, amounts[i].title))
			return cell_by_key(table, row, amounts[i].key);
	}
	return table_row_cells(table, row)[column];
}

/* Text alone, or text with the number by which it sorts, or a path's names, innermost first. */
static void add_cell(json_object *row, const struct cell *cell, struct cell value, unsigned flags)
{
	if (cell->kind == CELL_PATH) {
		json_object *path = json_put_array(json_push_object(row), "path");

		for (uint32_t i = cell->list_size; i-- > 0;)
			json_push_text(path, cell->path[i]);
		return;
	}

	AUTO_FREE char *text = cell_text(cell, flags);
	bool is_number = value.kind == CELL_NUMBER && isfinite(value.number);
	if (!is_number && value.kind != CELL_COUNT) {
		json_push_text(row, text);
		return;
	}

	json_object *pair = json_push_array(row, 2);
	json_push_text(pair, text);
	if (is_number) {
		AUTO_FREE char *digits = xasprintf("%.5g", value.number);

		json_object_array_add(pair, json_object_new_double_s(value.number, digits));
	} else {
		json_push_count(pair, value.count);
	}
}

static void add_rows(json_object *section, const struct table *table, size_t first, size_t end)
{
	json_object *object = json_push_object(json_object_object_get(section, "tables"));
	json_object *columns = json_put_array(object, "columns");
	json_object *rows = json_put_array(object, "rows");

	json_put_text(object, "title", table->title);
	json_put_count(object, "rowsCut", table->rows_cut);
	for (size_t i = 0; i < table->column_count; i++) {
		if (!table->columns[i].title)
			continue;
		json_object *column = json_push_object(columns);
		json_put_text(column, "title", table->columns[i].title);
		json_put_count(column, "flags", table->columns[i].flags);
	}
	for (size_t at = first; at < end; at++) {
		json_object *row = json_push_array(rows, 3 + json_object_array_length(columns));

		json_push_count(row, table->rows[at].depth);
		json_push_count(row, table->rows[at].tone);
		json_push_text(row, text_by_key(table, at, "kind"));
		for (size_t i = 0; i < table->column_count; i++) {
			if (table->columns[i].title)
				add_cell(row, &table_row_cells(table, at)[i],
					 value_of(table, at, i), table->columns[i].flags);
		}
	}
}

static void add_table(json_object *section, const struct table *table)
{
	if (table->title && table->rows)
		add_rows(section, table, 0, arrlenu(table->rows));
}

static json_object *add_tab(json_object *tabs, const char *title)
{
	json_object *tab = json_push_object(tabs);

	json_put_text(tab, "title", title);
	json_put_array(tab, "sections");
	return tab;
}

/* The report is NULL for a section that has no lines of its own. */
static json_object *add_section(json_object *tab, const char *title, const struct report *report)
{
	json_object *section = json_push_object(json_object_object_get(tab, "sections"));

	json_put_text(section, "title", title);
	json_put_array(section, "tables");
	html_add_lines(section, report ?: &(struct report){ 0 });
	return section;
}

static void add_report(json_object *tab, const char *title, const struct report *report)
{
	json_object *section = add_section(tab, title, report);

	array_for_each(table, report->tables)
		add_table(section, *table);
}

static int fill_whole(const struct tab_maker *maker, const struct report *report,
		      struct error *err UNUSED)
{
	add_report(maker->tab, NULL, report);
	return 0;
}

/* A section for each function of the annotation. */
static int fill_listings(const struct tab_maker *maker, const struct report *report,
			 struct error *err UNUSED)
{
	const struct table *table = report->tables[0];

	for (size_t first = 0, end = 1; first < arrlenu(table->rows); first = end++) {
		json_object *section =
			add_section(maker->tab, text_by_key(table, first, "function"), report);

		while (end < arrlenu(table->rows) &&
		       !has_key(text_by_key(table, end, "kind"), "function"))
			end++;
		json_put_text(section, "object", text_by_key(table, first, "object"));
		add_rows(section, table, first, end);
	}
	return 0;
}

static int add_layout(const struct tab_maker *maker, const char *type, struct error *err)
{
	struct view_options options = maker->options;
	AUTO(report) *report = report_new();

	options.subject = type;
	if (view_types(maker->selection, &options, report, err) < 0)
		return -1;
	add_report(maker->tab, type, report);
	return 0;
}

/* The rankings, and then a section for each of the types that they name first. */
static int fill_types(const struct tab_maker *maker, const struct report *report, struct error *err)
{
	AUTO(intern) *types = intern_new();

	add_report(maker->tab, "All types", report);
	array_for_each(table, report->tables) {
		for (size_t row = 0; row < arrlenu((*table)->rows); row++) {
			if (*text_by_key(*table, row, "type") && !maker->options.subject)
				intern_string(types, text_by_key(*table, row, "type"));
		}
	}
	for (uint32_t i = 0; i < MIN(intern_count(types), LAYOUTS); i++) {
		if (add_layout(maker, intern_get(types, i), err) < 0)
			return -1;
	}
	return 0;
}

static bool has_addresses(const struct profile *profile)
{
	return !profile_has_folded(profile);
}

static bool has_branches(const struct profile *profile)
{
	return arrlenu(profile->branch_records) && has_addresses(profile);
}

static bool has_accesses(const struct profile *profile)
{
	return arrlenu(profile->accesses);
}

static bool always(const struct profile *profile UNUSED)
{
	return true;
}

static const struct tab_kind {
	const char *title;
	view_fn *view;
	bool (*suits)(const struct profile *profile); /* NULL: only when it is asked for */
	int (*fill)(const struct tab_maker *maker, const struct report *report, struct error *err);
	size_t top;
	double percent_limit;
} tab_kinds[] = {
	{ "Call tree", view_tree, NULL, fill_whole, 0, MIN_TREE_PERCENT },
	{ "Callers", view_callers, NULL, fill_whole, 0, MIN_TREE_PERCENT },
	{ "Groups", view_sorted, NULL, fill_whole, TABLE_ROWS, -1 },
	{ "Code", view_annotate, has_addresses, fill_listings, LISTINGS, 0 }, /* the page folds */
	{ "Blocks", view_blocks, has_addresses, fill_whole, TABLE_ROWS, -1 },
	{ "Branches", view_branch, has_branches, fill_whole, TABLE_ROWS, -1 },
	{ "Branch history", view_branch_history, NULL, fill_whole, 0, -1 },
	{ "Types", view_types, has_accesses, fill_types, TABLE_ROWS, -1 },
	{ "Info", view_info, always, fill_whole, TABLE_ROWS, -1 },
};

static struct view_options options_for(const struct tab_kind *kind, bool is_asked,
				       const struct view_options *given)
{
	struct view_options options = *given;

	options.top = given->top ?: kind->top;
	if (given->percent_limit < 0)
		options.percent_limit = kind->percent_limit;
	if (!is_asked) {
		options.subject = options.sort_keys = NULL;
		options.hierarchy = false;
	}
	return options;
}

int html_add_view_tabs(json_object *tabs, const struct selection *selection, view_fn *asked,
		       const struct view_options *options, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(tab_kinds); i++) {
		const struct tab_kind *kind = &tab_kinds[i];

		if (kind->view != asked && !(kind->suits && kind->suits(selection->profile)))
			continue;

		AUTO(report) *report = report_new();
		struct tab_maker maker = { add_tab(tabs, kind->title), selection,
					   options_for(kind, kind->view == asked, options) };
		if (kind->view(selection, &maker.options, report, err) < 0 ||
		    kind->fill(&maker, report, err) < 0)
			return -1;
	}
	return 0;
}

void html_add_diff_tabs(json_object *tabs, const struct report *report)
{
	static const struct {
		const char *title, *key;
	} parts[] = { { "Blocks", "blocks" }, { "Streams", "streams" } };
	json_object *section = add_section(add_tab(tabs, "Functions"), NULL,
					   &(struct report){ .notes = report->notes });

	/* Tables for people alone go with the keyed one before them. */
	array_for_each(table, report->tables) {
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			if (has_key((*table)->key, parts[i].key))
				section = add_section(add_tab(tabs, parts[i].title), NULL, NULL);
		}
		add_table(section, *table);
	}
}
