#include "binary/unwind/unwind_table.h"

#include "base/array.h"

struct unwind_table *unwind_table_new(uint64_t base, struct unwind_row *rows,
				      struct unwind_rule *rules)
{
	struct unwind_table *table = xmalloc(sizeof(*table));
	size_t count = 0;

	table->base = base;
	table->rows = rows;
	table->rules = rules;
	for (size_t bucket = 0; bucket <= UNWIND_BUCKETS; bucket++) {
		while (count < arrlenu(rows) && rows[count].offset < bucket * UNWIND_BUCKET_BYTES)
			count++;
		table->rows_below[bucket] = count;
	}
	return table;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	arrfree(table->rows);
	arrfree(table->rules);
	free(table);
}

/* The search within a bucket has no branch to mispredict. */
size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t offset)
{
	if (offset >= UNWIND_PIECE_BYTES)
		return arrlenu(table->rows);

	const uint32_t *bucket = &table->rows_below[offset / UNWIND_BUCKET_BYTES];
	size_t low = bucket[0], count = bucket[1] - bucket[0];

	for (size_t left = count; left > 1; left -= left / 2)
		low += table->rows[low + left / 2].offset <= offset ? left / 2 : 0;
	return low + (count && table->rows[low].offset <= offset);
}

/* An address below the base wraps around to the last row, whose rule is 0. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t addr)
{
	size_t count = unwind_table_rows_up_to(table, addr - table->base);

	return &table->rules[count ? table->rows[count - 1].rule : 0];
}
