#include "binary/unwind/unwind_builder.h"

#include "base/intern.h"

static uint32_t intern_rule(struct unwind_builder *builder, const struct unwind_rule *rule)
{
	uint32_t id = intern_bytes(builder->rule_ids, rule, sizeof(*rule));

	if (id == arrlenu(builder->rules))
		arrput(builder->rules, *rule);
	return id;
}

static uint32_t rule_id(struct unwind_builder *builder, const struct unwind_rule *rule)
{
	uint64_t halves[2];

	memcpy(halves, rule, sizeof(halves));

	uint64_t hash = (halves[0] + halves[1] * 31) * 0x9e3779b97f4a7c15;
	uint32_t *recent = &builder->recent_rules[hash >> (64 - RECENT_RULE_BITS)];

	if (memcmp(&builder->rules[*recent], halves, sizeof(halves)) != 0)
		*recent = intern_rule(builder, rule);
	return *recent;
}

static struct address_range code_range(const struct elf_layout *layout)
{
	struct address_range code = { UINT64_MAX, 0 };

	array_for_each(segment, layout->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		code.start = MIN(code.start, segment->p_vaddr);
		code.end = MAX(code.end, segment->p_vaddr + segment->p_filesz);
	}
	if (code.start >= code.end)
		return (struct address_range){ 0 };
	code.end = code.start + MIN(code.end - code.start, UINT32_MAX);
	return code;
}

void unwind_builder_init(struct unwind_builder *builder, const struct elf_layout *layout,
			 const struct arch *arch)
{
	*builder = (struct unwind_builder){
		.layout = layout,
		.arch = arch,
		.code = code_range(layout),
		.rule_ids = intern_new(),
	};
	intern_rule(builder, &(struct unwind_rule){ .kind = UNWIND_NO_RULE });
}

void unwind_builder_release(struct unwind_builder *builder)
{
	arrfree(builder->rows);
	arrfree(builder->layer);
	arrfree(builder->functions);
	arrfree(builder->rules);
	intern_free(builder->rule_ids);
	array_for_each(layer, builder->kept_layers)
		arrfree(*layer);
	arrfree(builder->kept_layers);
	idmap_clear(&builder->kept_by_start);
}

void unwind_builder_start(struct unwind_builder *builder, struct address_range window)
{
	builder->window = address_range_common(window, builder->code);
	arrclear(builder->rows);
	arrclear(builder->functions);
}

void unwind_builder_narrow(struct unwind_builder *builder, struct address_range range)
{
	builder->window = address_range_common(builder->window, range);
}

static size_t rows_up_to(const struct unwind_builder *builder, const struct unwind_row *rows,
			 uint64_t addr)
{
	return bisect(i, arrlenu(rows), builder->code.start + rows[i].offset <= addr);
}

/* Of the rows from the result up to `*end`, the first may start below the window. */
static size_t rows_in_window(const struct unwind_builder *builder, const struct unwind_row *rows,
			     size_t *end)
{
	struct address_range window = builder->window;

	*end = window.start < window.end ? rows_up_to(builder, rows, window.end - 1) : 0;
	return MAX(rows_up_to(builder, rows, window.start), 1) - 1;
}

/* A table has only the rules that it uses, under numbers of its own. */
struct unwind_table *unwind_builder_finish(const struct unwind_builder *builder)
{
	size_t end, first = rows_in_window(builder, builder->rows, &end);

	if (first < end && !builder->rows[first].rule)
		first++;
	if (first >= end)
		return NULL;

	uint64_t base = rounddown(builder->window.start, UNWIND_PIECE_BYTES);
	AUTO_FREE uint32_t *numbers = xcalloc(arrlenu(builder->rules), sizeof(*numbers));
	struct unwind_row *rows = NULL;
	struct unwind_rule *rules = NULL;

	arrsetcap(rows, end - first + 1);
	arrput(rules, builder->rules[0]);
	for (const struct unwind_row *row = &builder->rows[first]; row < &builder->rows[end];
	     row++) {
		uint64_t addr = MAX(builder->code.start + row->offset, builder->window.start);

		if (row->rule && !numbers[row->rule]) {
			numbers[row->rule] = arrlenu(rules);
			arrput(rules, builder->rules[row->rule]);
		}
		arrput(rows, ((struct unwind_row){ addr - base, numbers[row->rule] }));
	}
	if (arrlast(rows).rule)
		arrput(rows, ((struct unwind_row){ builder->window.end - base, 0 }));
	return unwind_table_new(base, rows, rules);
}

bool unwind_builder_accepts(const struct unwind_builder *builder, uint64_t start, uint64_t size)
{
	return size && size <= elf_layout_at(builder->layout, start, PF_X).size &&
	       start + size <= builder->code.end;
}

struct code_span unwind_builder_code_at(const struct unwind_builder *builder, uint64_t addr)
{
	struct elf_extent code = elf_layout_at(builder->layout, addr, PF_X);

	return (struct code_span){ code.bytes, code.size, addr };
}

/* A layer ends with a row of rule 0, which the next range replaces if it follows at once. */
void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule)
{
	uint64_t base = builder->code.start;
	size_t count = arrlenu(builder->layer);
	uint64_t layer_end = unwind_builder_layer_end(builder);

	start = MAX(start, layer_end);
	end = MIN(end, builder->window.end);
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

static const struct unwind_row *kept_layer(struct unwind_builder *builder, struct code_span code,
					   unwind_add_fn *add)
{
	uint32_t *index = idmap_slot(&builder->kept_by_start, code.addr);

	if (*index == NO_ID) {
		struct address_range window = builder->window;
		struct unwind_row *layer = TAKE(builder->layer);

		*index = arrlenu(builder->kept_layers);
		builder->window = (struct address_range){ code.addr, code.addr + code.size };
		add(builder, code);
		arrput(builder->kept_layers, builder->layer);
		builder->layer = layer;
		builder->window = window;
	}
	return builder->kept_layers[*index];
}

void unwind_builder_add_whole(struct unwind_builder *builder, struct code_span code,
			      unwind_add_fn *add)
{
	if (code.addr >= builder->window.start && code.addr + code.size <= builder->window.end)
		return add(builder, code);

	const struct unwind_row *rows = kept_layer(builder, code, add);
	uint64_t base = builder->code.start;

	for (size_t end, i = rows_in_window(builder, rows, &end); i < end; i++)
		if (rows[i].rule)
			unwind_builder_add(builder, base + rows[i].offset,
					   base + rows[i + 1].offset, builder->rules[rows[i].rule]);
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

static struct unwind_row *overlay(const struct unwind_row *upper_rows,
				  const struct unwind_row *lower_rows)
{
	struct row_cursor upper = { upper_rows, upper_rows + arrlenu(upper_rows), 0 };
	struct row_cursor lower = { lower_rows, lower_rows + arrlenu(lower_rows), 0 };
	struct unwind_row *rows = NULL;
	uint32_t rule = 0;
	uint64_t offset;

	arrsetcap(rows, arrlenu(upper_rows) + arrlenu(lower_rows));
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

void unwind_builder_merge(struct unwind_builder *builder, enum layer_order order)
{
	struct unwind_row *old = builder->rows, *added = builder->layer;

	if (!arrlenu(old)) {
		builder->rows = added;
		builder->layer = old;
	} else if (arrlenu(added)) {
		builder->rows = order == LAYER_OVER ? overlay(added, old) : overlay(old, added);
		arrfree(old);
		arrclear(builder->layer);
	}
}

bool unwind_builder_has_rule(const struct unwind_builder *builder, uint64_t addr)
{
	size_t count = rows_up_to(builder, builder->rows, addr);

	return count && builder->rows[count - 1].rule;
}

const struct address_range *unwind_builder_function(const struct unwind_builder *builder,
						    uint64_t addr)
{
	const struct address_range *functions = builder->functions;
	size_t begun = bisect(i, arrlenu(functions), functions[i].start <= addr);

	return begun && addr < functions[begun - 1].end ? &functions[begun - 1] : NULL;
}

struct address_range *unwind_builder_gaps(const struct unwind_builder *builder,
					  struct address_range range)
{
	size_t count = arrlenu(builder->functions);
	struct address_range *gaps = NULL;
	uint64_t start = range.start;

	for (size_t i = 0; i <= count && start < MIN(range.end, builder->window.end); i++) {
		uint64_t end = i < count ? MIN(builder->functions[i].start, range.end) : range.end;

		if (start <= end && end > builder->window.start)
			arrput(gaps, ((struct address_range){ start, end }));
		if (i < count)
			start = MAX(start, builder->functions[i].end);
	}
	return gaps;
}
