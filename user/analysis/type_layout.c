#include "analysis/type_layout.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/sort_keys.h"
#include "base/text.h"

enum {
	KIND_CELL = HEAT_CELL_COUNT,
	OFFSET_CELL,
	SIZE_CELL,
	BIT_OFFSET_CELL,
	BIT_SIZE_CELL,
	LINE_CELL,
	LABEL_CELL,
	NAME_CELL,
	TYPE_CELL,
	CELL_TOTAL,
};

/* The heat at one offset. */
struct hot_spot {
	uint32_t offset;
	struct data_heat heat;
};

struct layout {
	const struct selection *selection;
	struct report *report;
	const struct data_type *type;
	struct hot_spot *spots; /* growable array */
	struct data_heat total;
	struct table *table;
	uint64_t line; /* the cache line that the last row began in */
};

static struct cell *set_extent(struct cell *cells, const char *kind, uint64_t bit_offset,
			       uint64_t bit_size)
{
	cells[KIND_CELL] = text_cell(kind);
	cells[OFFSET_CELL] = COUNT_CELL(bit_offset / 8);
	cells[LINE_CELL] = COUNT_CELL(bit_offset / 8 / CACHE_LINE_BYTES);
	if ((bit_offset | bit_size) % 8) {
		cells[BIT_OFFSET_CELL] = COUNT_CELL(bit_offset % 8);
		cells[BIT_SIZE_CELL] = COUNT_CELL(bit_size);
	} else {
		cells[SIZE_CELL] = COUNT_CELL(bit_size / 8);
	}
	return cells;
}

static void add_row(struct layout *layout, const struct cell *cells, uint32_t depth,
		    enum row_tone tone)
{
	*table_add_row(layout->table, cells) = (struct row){ depth, tone };
}

static void mark_cache_line(struct layout *layout, uint64_t bit_offset, uint32_t depth)
{
	uint64_t line = bit_offset / 8 / CACHE_LINE_BYTES;
	struct cell cells[CELL_TOTAL] = { [KIND_CELL] = text_cell("cacheline"),
					  [OFFSET_CELL] = COUNT_CELL(line * CACHE_LINE_BYTES),
					  [LINE_CELL] = COUNT_CELL(line) };

	if (line <= layout->line)
		return;
	layout->line = line;
	cells[LABEL_CELL] =
		text_cell(report_format(layout->report, "(cache line %" PRIu64 ")", line));
	add_row(layout, cells, depth, TONE_DIM);
}

static void add_hole(struct layout *layout, uint64_t from_bit, uint64_t to_bit, uint32_t depth)
{
	struct cell cells[CELL_TOTAL] = { 0 };
	uint64_t bits = to_bit - from_bit;

	if (to_bit <= from_bit)
		return;
	mark_cache_line(layout, from_bit, depth);
	cells[LABEL_CELL] =
		text_cell((from_bit | bits) % 8 ? report_format(layout->report,
								"(hole of %" PRIu64 " bits)", bits)
						: "(hole)");
	add_row(layout, set_extent(cells, "hole", from_bit, bits), depth, TONE_DIM);
}

/* Members of a union, and bit-fields in one byte, each show what any of them was touched. */
static struct data_heat heat_within(const struct layout *layout, const struct data_member *member)
{
	uint64_t first = member->bit_offset / 8;
	uint64_t size = howmany(member->bit_offset % 8 + member->bit_size, 8);
	struct data_heat heat = { 0 };

	array_for_each(spot, layout->spots)
		if (spot->offset >= first &&
		    (spot->offset - first < size || (!size && first >= layout->type->size)))
			data_heat_merge(&heat, &spot->heat);
	return heat;
}

static void add_member(struct layout *layout, const struct data_member *member)
{
	const struct profile *profile = layout->selection->profile;
	const char *name = profile_string(profile, member->name);
	struct data_heat heat = heat_within(layout, member);
	struct cell cells[CELL_TOTAL] = { 0 };

	mark_cache_line(layout, member->bit_offset, member->depth);
	data_heat_cells(layout->selection, &heat, layout->report, cells);
	set_extent(cells, "member", member->bit_offset, member->bit_size);
	cells[NAME_CELL] = text_cell(name);
	cells[TYPE_CELL] = text_cell(profile_string(profile, member->type_name));
	cells[LABEL_CELL] = text_cell(*name ? name : "(anonymous)");
	if (cells[BIT_SIZE_CELL].kind != CELL_NULL)
		cells[LABEL_CELL] = text_cell(
			report_format(layout->report, "%s:%" PRIu64, name, member->bit_size));
	add_row(layout, cells, member->depth, heat.weight.samples ? TONE_PLAIN : TONE_DIM);
}

/* A struct or union whose members are being listed. */
struct layout_level {
	uint64_t filled_to, end; /* in bits */
	bool has_members;
};

static void close_levels(struct layout *layout, struct layout_level **levels, size_t kept)
{
	while (arrlenu(*levels) > kept) {
		struct layout_level level = arrpop(*levels);

		if (level.has_members)
			add_hole(layout, level.filled_to, level.end, arrlenu(*levels));
	}
}

static void add_members(struct layout *layout)
{
	const struct profile *profile = layout->selection->profile;
	AUTO_ARRAY struct layout_level *levels = NULL;

	arrput(levels, ((struct layout_level){ .end = 8 * layout->type->size }));
	for (uint32_t i = 0; i < layout->type->member_count; i++) {
		struct data_member member = profile->data_members[layout->type->first_member + i];
		uint64_t end = member.bit_offset + member.bit_size;

		close_levels(layout, &levels, member.depth + 1);
		member.depth = arrlenu(levels) - 1;
		add_hole(layout, arrlast(levels).filled_to, member.bit_offset, member.depth);
		add_member(layout, &member);
		arrlast(levels).filled_to = MAX(arrlast(levels).filled_to, end);
		arrlast(levels).has_members = true;
		arrput(levels, ((struct layout_level){ member.bit_offset, end, false }));
	}
	close_levels(layout, &levels, 0);
	if (!layout->type->member_count)
		add_member(layout, &(struct data_member){ .bit_size = 8 * layout->type->size,
							  .type_name = layout->type->name });
}

static void add_table(struct layout *layout, size_t rank)
{
	const struct profile *profile = layout->selection->profile;
	const char *place = profile_string(profile, layout->type->declared_at);
	struct report *report = layout->report;
	struct column columns[CELL_TOTAL] = {
		[KIND_CELL] = { .key = "kind" },
		[OFFSET_CELL] = { "offset", "Offset", 0 },
		[SIZE_CELL] = { "size", "Size", COLUMN_BLANK_NULL },
		[BIT_OFFSET_CELL] = { .key = "bit_offset" },
		[BIT_SIZE_CELL] = { .key = "bit_size" },
		[LINE_CELL] = { .key = "cacheline" },
		[LABEL_CELL] = { NULL, "Member", COLUMN_INDENT | COLUMN_SHRINK },
		[NAME_CELL] = { .key = "name" },
		[TYPE_CELL] = { "type", "Type", COLUMN_SHRINK | COLUMN_DIM | COLUMN_BLANK_NULL },
	};
	const char *title =
		report_format(report, "%s: %" PRIu64 " bytes, %.1f%% of samples%s%s",
			      profile_string(profile, layout->type->name), layout->type->size,
			      selection_percent(layout->selection, layout->total.weight.period),
			      *place ? ", declared at " : "", place);

	data_heat_columns(layout->selection, columns);
	columns[HEAT_CELL_COUNT - 1].title = NULL; /* leaves room for the members' types */
	layout->table = report_add_table(
		report, rank ? report_format(report, "layout_%zu", rank + 1) : "layout", title,
		columns, CELL_TOTAL);
	add_members(layout);
}

/* How well a type's name matches: 3 in whole, 2 without its keyword, 1 without more, or 0. */
static int match_name(const char *full, const char *wanted)
{
	static const char *const keywords[] = { "struct ", "class ", "union ", "enum " };
	size_t length = strlen(wanted);

	if (strcmp(full, wanted) == 0)
		return 3;
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (text_starts_with(full, keywords[i]))
			full += strlen(keywords[i]);
	if (strcmp(full, wanted) == 0)
		return 2;

	const char *end = strchrnul(full, '<');
	if ((size_t)(end - full) < length || full[strlen(full) - 1] == '*' ||
	    memcmp(end - length, wanted, length) != 0)
		return 0;
	return end - length == full || end[-length - 1] == ':';
}

static int compare_layouts(const void *a, const void *b)
{
	const struct layout *x = a, *y = b;

	return weight_compare(x->total.weight, y->total.weight) ?: COMPARE(x->type, y->type);
}

/* A layout for each of the profile's types, hottest first. */
static struct layout *gather(const struct selection *selection, const struct data_heat *heats,
			     struct report *report)
{
	const struct profile *profile = selection->profile;
	AUTO_IDMAP struct idmap spot_ids = { 0 };
	struct layout *layouts = NULL;

	array_for_each(type, profile->data_types)
		arrput(layouts, ((struct layout){ selection, report, .type = type }));
	for (size_t i = 0; i < arrlenu(profile->accesses); i++) {
		const struct access *access = &profile->accesses[i];

		if (access->type >= arrlenu(layouts) || !heats[i].weight.samples)
			continue;

		struct layout *layout = &layouts[access->type];
		uint32_t *id = idmap_slot(&spot_ids, idmap_pair(access->type, access->offset));
		if (*id == NO_ID) {
			*id = arrlenu(layout->spots);
			arrput(layout->spots, ((struct hot_spot){ .offset = access->offset }));
		}
		data_heat_merge(&layout->spots[*id].heat, &heats[i]);
		data_heat_merge(&layout->total, &heats[i]);
	}
	array_sort(layouts, compare_layouts);
	return layouts;
}

static int match_layout(const struct layout *layout, const char *name)
{
	const char *full = profile_string(layout->selection->profile, layout->type->name);

	return layout->spots && *full ? match_name(full, name) : 0;
}

int type_layout_add(const struct selection *selection, const struct data_heat *heats,
		    const char *name, struct report *report, struct error *err)
{
	AUTO_ARRAY struct layout *layouts = gather(selection, heats, report);
	size_t count = 0;
	int best = 1;

	array_for_each(layout, layouts)
		best = MAX(best, match_layout(layout, name));
	array_for_each(layout, layouts) {
		if (match_layout(layout, name) == best)
			add_table(layout, count++);
		arrfree(layout->spots);
	}
	return count ? 0
		     : error_set(
			       err,
			       "no sample touched a type named '%s'; --types lists those that were touched",
			       name);
}
