/* A hash map from a 64-bit key to a 32-bit id. One that is all zeros is empty and ready for use. */
#pragma once

#include "base/array.h"

#define kmalloc xmalloc
#define kcalloc xcalloc
#define krealloc xrealloc
#include <htslib/khash.h>

#define NO_ID UINT32_MAX

/* So many ids, each NO_ID; to be freed. */
static inline uint32_t *ids_new(size_t count)
{
	return memset(xcalloc(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static inline uint32_t idmap_hash(uint64_t key)
{
	return ((key ^ key >> 32) * 0x9e3779b97f4a7c15) >> 32;
}

/* The analyser does not see that khash allocates an empty table before using it. */
/* NOLINTBEGIN(clang-analyzer-core.NullDereference) */
KHASH_INIT(idmap, uint64_t, uint32_t, 1, idmap_hash, kh_int64_hash_equal)

struct idmap {
	khash_t(idmap) table;
};

#define AUTO_IDMAP __attribute__((cleanup(idmap_clear)))

static inline uint64_t idmap_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* NO_ID if the key is absent. */
static inline uint32_t idmap_get(const struct idmap *map, uint64_t key)
{
	khint_t at = kh_get(idmap, &map->table, key);

	return at == kh_end(&map->table) ? NO_ID : kh_value(&map->table, at);
}

/* Where the key's id is kept, holding NO_ID if the key is new. Valid until the next insertion. */
static inline uint32_t *idmap_slot(struct idmap *map, uint64_t key)
{
	int is_new;
	khint_t at = kh_put(idmap, &map->table, key, &is_new);

	if (is_new)
		kh_value(&map->table, at) = NO_ID;
	return &kh_value(&map->table, at);
}

static inline void idmap_remove(struct idmap *map, uint64_t key)
{
	khint_t at = kh_get(idmap, &map->table, key);

	if (at != kh_end(&map->table))
		kh_del(idmap, &map->table, at);
}

/* In no order: a growable array, to be freed. */
static inline uint64_t *idmap_keys(const struct idmap *map)
{
	uint64_t *keys = NULL;

	for (khint_t at = 0; at != kh_end(&map->table); at++)
		if (kh_exist(&map->table, at))
			arrput(keys, kh_key(&map->table, at));
	return keys;
}

/* Frees the map's memory and leaves it empty. */
static inline void idmap_clear(struct idmap *map)
{
	free(map->table.keys);
	free(map->table.flags);
	free(map->table.vals);
	*map = (struct idmap){ 0 };
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */
