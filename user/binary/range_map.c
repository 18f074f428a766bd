#include "binary/range_map.h"

#include "base/array.h"

struct range_map_entry {
	uint64_t start, end;
	uint32_t value;
	uint32_t order; /* higher wins */
};

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value)
{
	struct range_map_entry entry = { start, end, value, arrlenu(map->added) + 1 };

	if (start < end)
		arrput(map->added, entry);
}

void range_map_clear(struct range_map *map)
{
	arrfree(map->added);
	arrfree(map->flat);
}

/* A binary heap whose first entry is the one added last. */
struct heap {
	struct range_map_entry *entries;
	size_t count;
};

static void heap_push(struct heap *heap, struct range_map_entry entry)
{
	size_t at = heap->count++;

	for (; at && heap->entries[(at - 1) / 2].order < entry.order; at = (at - 1) / 2)
		heap->entries[at] = heap->entries[(at - 1) / 2];
	heap->entries[at] = entry;
}

static void heap_pop(struct heap *heap)
{
	struct range_map_entry *entries = heap->entries;
	struct range_map_entry last = entries[--heap->count];
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		child += child + 1 < heap->count && entries[child + 1].order > entries[child].order;
		if (entries[child].order <= last.order)
			break;
		entries[at] = entries[child];
	}
	entries[at] = last;
}

static int compare_starts(const void *left, const void *right)
{
	const struct range_map_entry *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* Sweeps upward, keeping the ranges that have begun in a heap, which grows over those passed. */
static void flatten(struct range_map *map)
{
	array_for_each(entry, map->flat)
		arrput(map->added, *entry);
	arrclear(map->flat);
	array_sort(map->added, compare_starts);

	const struct range_map_entry *next = map->added, *end = next + arrlenu(map->added);
	struct heap open = { map->added, 0 };
	for (uint64_t at = 0; next < end || open.count;) {
		if (!open.count)
			at = next->start;
		while (next < end && next->start <= at)
			heap_push(&open, *next++);

		struct range_map_entry piece = { at, open.entries->end, open.entries->value, 0 };
		if (next < end)
			piece.end = MIN(piece.end, next->start);
		arrput(map->flat, piece);
		at = piece.end;
		while (open.count && open.entries->end <= at)
			heap_pop(&open);
	}
	arrfree(map->added);
}

static int compare_addr(const void *key, const void *item)
{
	const struct range_map_entry *entry = item;
	uint64_t addr = *(const uint64_t *)key;

	return (addr >= entry->end) - (addr < entry->start);
}

uint32_t range_map_find(struct range_map *map, uint64_t addr)
{
	if (map->added)
		flatten(map);
	if (!map->flat)
		return NO_ID;

	const struct range_map_entry *entry =
		bsearch(&addr, map->flat, arrlenu(map->flat), sizeof(*entry), compare_addr);
	return entry ? entry->value : NO_ID;
}
