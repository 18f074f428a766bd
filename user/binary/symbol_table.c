#include "binary/symbol_table.h"

#include <string.h>

#include "base/array.h"
#include "base/radix_sort.h"

enum {
	/* How many entry points within a function are passed over to find the function itself. */
	MAX_NESTED = 16,
	SYMBOLS_PER_BUCKET = 2, /* at least, on average */
};

/* Prefers the name that a programmer would have called: malloc, not __libc_malloc. */
static int compare_aliases(const struct raw_symbol *a, const struct raw_symbol *b)
{
	if (!a->name || !b->name)
		return COMPARE(!a->name, !b->name);
	return COMPARE(a->is_unsized, b->is_unsized) ?: COMPARE(b->rank, a->rank) ?:
	       COMPARE(strspn(a->name, "_"), strspn(b->name, "_")) ?:
	       COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")) ?: strcmp(a->name, b->name);
}

/* The kernel lists all but its modules in order, so only what follows that start is sorted. */
static void sort_by_start(struct raw_symbol *symbols)
{
	size_t count = arrlenu(symbols), head = 1;

	while (head < count && symbols[head].start >= symbols[head - 1].start)
		head++;
	if (head >= count)
		return;

	size_t tail = count - head;
	radix_sort(symbols + head, tail, sizeof(*symbols));

	AUTO_FREE struct raw_symbol *rest = memory_copy(symbols + head, tail * sizeof(*symbols));
	while (tail) {
		bool takes_head = head && symbols[head - 1].start > rest[tail - 1].start;

		symbols[--count] = takes_head ? symbols[--head] : rest[--tail];
	}
}

/* A plain binary search of a large table misses the cache at most of its steps. */
static void add_buckets(struct symbol_table *table)
{
	const struct raw_symbol *symbols = table->symbols;
	size_t count = arrlenu(symbols);
	uint64_t span = symbols[count - 1].start - symbols->start;

	table->bucket_shift = 0;
	while (span >> table->bucket_shift > count / SYMBOLS_PER_BUCKET)
		table->bucket_shift++;
	arrfree(table->buckets);
	for (size_t i = 0; i < count; i++)
		while (arrlenu(table->buckets) <= (symbols[i].start - symbols->start) >>
		       table->bucket_shift)
			arrput(table->buckets, i);
	arrput(table->buckets, count);
}

void symbol_table_seal(struct symbol_table *table)
{
	struct raw_symbol *last = NULL;
	uint64_t sized_end = 0;

	sort_by_start(table->symbols);
	array_for_each(symbol, table->symbols) {
		if (last && last->start == symbol->start) {
			if (compare_aliases(symbol, last) < 0)
				*last = *symbol;
		} else if (!symbol->is_unsized || symbol->start >= sized_end) {
			if (last && last->is_unsized)
				last->size = MIN(last->size, symbol->start - last->start);
			last = last ? last + 1 : table->symbols;
			*last = *symbol;
		}
		if (last && !last->is_unsized)
			sized_end = MAX(sized_end, last->start + last->size);
	}
	if (!last)
		return;
	stbds_header(table->symbols)->length = last + 1 - table->symbols;
	add_buckets(table);
}

void symbol_table_clear(struct symbol_table *table)
{
	arrfree(table->symbols);
	arrfree(table->buckets);
}

/* How many symbols start at or below `addr`. */
static size_t count_begun(const struct symbol_table *table, uint64_t addr)
{
	size_t first = 0, end = arrlenu(table->symbols);

	if (!end || addr < table->symbols->start)
		return 0;
	if (table->buckets) {
		uint64_t bucket = (addr - table->symbols->start) >> table->bucket_shift;

		if (bucket >= arrlenu(table->buckets) - 1)
			return end;
		first = table->buckets[bucket];
		end = table->buckets[bucket + 1];
	}
	return first + bisect(i, end - first, table->symbols[first + i].start <= addr);
}

void symbol_table_insert(struct symbol_table *table, struct raw_symbol symbol)
{
	size_t place = count_begun(table, symbol.start);

	arrins(table->symbols, place, symbol);
	arrfree(table->buckets);
}

const struct raw_symbol *symbol_table_find(const struct symbol_table *table, uint64_t addr)
{
	size_t begun = count_begun(table, addr);

	for (size_t back = 1; back <= MIN(begun, MAX_NESTED); back++) {
		const struct raw_symbol *symbol = &table->symbols[begun - back];

		if (addr - symbol->start < symbol->size)
			return symbol->name ? symbol : NULL;
	}
	return NULL;
}
