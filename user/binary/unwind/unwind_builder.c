#include "binary/unwind/unwind_builder.h"

#include "base/intern.h"

enum {
	ROWS_PER_BUCKET = 8, /* at least, on average: a cache line */
	RADIX_BITS = 11,
	RADIX = 1 << RADIX_BITS,
};

static inline uint32_t offset_of_record(const char *record)
{
	uint32_t offset;

	memcpy(&offset, record, sizeof(offset));
	return offset;
}

static bool is_sorted(const char *records, size_t count, size_t size)
{
	for (size_t i = 1; i < count; i++)
		if (offset_of_record(records + i * size) <
		    offset_of_record(records + (i - 1) * size))
			return false;
	return true;
}

static void sort_by_digit(char *to, const char *from, size_t count, size_t size, unsigned shift)
{
	size_t places[RADIX + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(offset_of_record(from + i * size) >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++, from += size)
		memcpy(to + places[(offset_of_record(from) >> shift) % RADIX]++ * size, from, size);
}

void unwind_sort_by_offset(void *records, size_t count, size_t size)
{
	if (is_sorted(records, count, size))
		return;

	AUTO_FREE char *spare = xmalloc(count * size);

	sort_by_digit(spare, records, count, size, 0);
	sort_by_digit(records, spare, count, size, RADIX_BITS);
	sort_by_digit(spare, records, count, size, 2 * RADIX_BITS);
	memcpy(records, spare, count * size);
}

static uint32_t intern_rule(struct unwind_builder *builder, const struct unwind_rule *rule)
{
	uint32_t id = intern_bytes(builder->rule_ids, rule, sizeof(*rule));

	if (id == arrlenu(builder->table->rules))
		arrput(builder->table->rules, *rule);
	return id;
}

static uint32_t rule_id(struct unwind_builder *builder, const struct unwind_rule *rule)
{
	uint64_t halves[2];

	memcpy(halves, rule, sizeof(halves));

	uint64_t hash = (halves[0] + halves[1] * 31) * 0x9e3779b97f4a7c15;
	uint32_t *recent = &builder->recent_rules[hash >> (64 - RECENT_RULE_BITS)];

	if (memcmp(&builder->table->rules[*recent], halves, sizeof(halves)) != 0)
		*recent = intern_rule(builder, rule);
	return *recent;
}

void unwind_builder_start(struct unwind_builder *builder, const struct elf_layout *layout)
{
	*builder = (struct unwind_builder){
		.layout = layout,
		.table = NEW(struct unwind_table),
		.rule_ids = intern_new(),
	};
	builder->table->base = UINT64_MAX;
	array_for_each(segment, layout->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			builder->table->base = MIN(builder->table->base, segment->p_vaddr);
	intern_rule(builder, &(struct unwind_rule){ .kind = UNWIND_NO_RULE });
}

static void add_buckets(struct unwind_table *table)
{
	size_t count = arrlenu(table->rows);

	while ((uint64_t)arrlast(table->rows).offset >> table->bucket_shift >
	       count / ROWS_PER_BUCKET)
		table->bucket_shift++;
	for (size_t i = 0; i < count; i++)
		while (arrlenu(table->buckets) << table->bucket_shift <= table->rows[i].offset)
			arrput(table->buckets, i);
	arrput(table->buckets, count);
}

struct unwind_table *unwind_builder_finish(struct unwind_builder *builder)
{
	intern_free(builder->rule_ids);
	arrfree(builder->layer);
	if (!arrlenu(builder->table->rows))
		unwind_table_free(TAKE(builder->table));
	else
		add_buckets(builder->table);
	return builder->table;
}

bool unwind_builder_accepts(const struct unwind_builder *builder, uint64_t start, uint64_t size)
{
	return size && size <= elf_layout_at(builder->layout, start, PF_X).size &&
	       start + size - builder->table->base <= UINT32_MAX;
}

struct x86_code unwind_builder_code_at(const struct unwind_builder *builder, uint64_t addr)
{
	struct elf_extent code = elf_layout_at(builder->layout, addr, PF_X);

	return (struct x86_code){ code.bytes, code.size, addr, unwind_word_size(builder) == 4 };
}

void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule)
{
	uint64_t base = builder->table->base;
	size_t count = arrlenu(builder->layer);
	uint64_t layer_end = unwind_builder_layer_end(builder);

	start = MAX(start, layer_end);
	if (start >= end || rule.kind == UNWIND_NO_RULE)
		return;

	struct unwind_row row = { start - base, rule_id(builder, &rule) };

	if (!count || start > layer_end) {
		arrput(builder->layer, row);
	} else if (builder->layer[count - 2].rule == row.rule) {
		builder->layer[count - 1].offset = end - base;
		return;
	} else {
		builder->layer[count - 1] = row;
	}
	arrput(builder->layer, ((struct unwind_row){ end - base, 0 }));
}

void unwind_builder_add_function(struct unwind_builder *builder, uint64_t start, uint64_t size)
{
	struct unwind_table *table = builder->table;

	arrput(table->functions, ((struct unwind_function){ start - table->base, size }));
}

/* A place in an array of rows, and the rule in force there. */
struct row_cursor {
	const struct unwind_row *next, *end;
	uint32_t rule;
};

static uint64_t cursor_offset(const struct row_cursor *cursor)
{
	return cursor->next < cursor->end ? cursor->next->offset : UINT64_MAX;
}

static struct unwind_row *overlay(struct row_cursor upper, struct row_cursor lower)
{
	struct unwind_row *rows = NULL;
	uint32_t rule = upper.rule ?: lower.rule;
	uint64_t offset;

	while ((offset = MIN(cursor_offset(&upper), cursor_offset(&lower))) != UINT64_MAX) {
		if (cursor_offset(&upper) == offset)
			upper.rule = upper.next++->rule;
		if (cursor_offset(&lower) == offset)
			lower.rule = lower.next++->rule;
		if ((upper.rule ?: lower.rule) == rule)
			continue;
		rule = upper.rule ?: lower.rule;
		arrput(rows, ((struct unwind_row){ offset, rule }));
	}
	return rows;
}

/* Rewrites only the rows in the layer's range, since most layers are tiny beside the table. */
static void merge_rows(struct unwind_table *table, const struct unwind_row *layer,
		       enum layer_order order)
{
	size_t count = arrlenu(table->rows);
	size_t first = layer->offset ? unwind_table_rows_up_to(table, layer->offset - 1) : 0;
	size_t last = unwind_table_rows_up_to(table, arrlast(layer).offset);
	struct row_cursor added = { layer, layer + arrlenu(layer), 0 };
	struct row_cursor old = { table->rows + first, table->rows + last,
				  first ? table->rows[first - 1].rule : 0 };
	AUTO_ARRAY struct unwind_row *merged =
		order == LAYER_OVER ? overlay(added, old) : overlay(old, added);
	size_t merged_end = first + arrlenu(merged);

	arrsetcap(table->rows, merged_end + count - last);
	memmove(table->rows + merged_end, table->rows + last, (count - last) * sizeof(*merged));
	if (merged)
		memcpy(table->rows + first, merged, arrlenu(merged) * sizeof(*merged));
	arrsetlen(table->rows, merged_end + count - last);
}

void unwind_builder_merge(struct unwind_builder *builder, enum layer_order order)
{
	struct unwind_table *table = builder->table;

	unwind_sort_by_offset(table->functions, arrlenu(table->functions),
			      sizeof(*table->functions));
	if (!table->rows)
		table->rows = TAKE(builder->layer);
	else if (builder->layer)
		merge_rows(table, builder->layer, order);
	arrfree(builder->layer);
}
