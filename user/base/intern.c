#include "base/intern.h"

#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/idmap.h"

enum {
	BLOCK_BYTES = 64 << 10
};

struct interned {
	const char *bytes;
	size_t size;
};

struct intern {
	struct idmap by_hash; /* strings whose hashes collide take the next free key */
	struct interned *entries;
	char **blocks;
	char *room;
	size_t room_size, total_size;
};

struct intern *intern_new(void)
{
	return NEW(struct intern);
}

void intern_free(struct intern *table)
{
	if (!table)
		return;
	array_for_each(block, table->blocks)
		free(*block);
	arrfree(table->blocks);
	arrfree(table->entries);
	idmap_clear(&table->by_hash);
	free(table);
}

static const char *store(struct intern *table, const void *bytes, size_t size)
{
	size_t padded = roundup(size + 1, sizeof(uint64_t));

	if (padded > table->room_size) {
		table->room_size = MAX(padded, BLOCK_BYTES);
		table->room = xmalloc(table->room_size);
		arrput(table->blocks, table->room);
	}
	char *copy = table->room;
	table->total_size += size;
	table->room += padded;
	table->room_size -= padded;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size)
{
	for (uint64_t key = XXH3_64bits(bytes, size);; key++) {
		uint32_t *id = idmap_slot(&table->by_hash, key);

		if (*id == NO_ID) {
			struct interned entry = { store(table, bytes, size), size };

			*id = arrlenu(table->entries);
			arrput(table->entries, entry);
			return *id;
		}
		const struct interned *known = &table->entries[*id];
		if (known->size == size && (!size || memcmp(known->bytes, bytes, size) == 0))
			return *id;
	}
}

uint32_t intern_string(struct intern *table, const char *text)
{
	return intern_bytes(table, text, strlen(text));
}

const char *intern_get(const struct intern *table, uint32_t id)
{
	return table->entries[id].bytes;
}

size_t intern_size(const struct intern *table, uint32_t id)
{
	return table->entries[id].size;
}

uint32_t intern_count(const struct intern *table)
{
	return arrlenu(table->entries);
}

size_t intern_total_size(const struct intern *table)
{
	return table->total_size;
}
