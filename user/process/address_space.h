/*
 * The executable mappings of one process, always sorted and never overlapping. A copy shares its
 * memory with the original until one of them changes. An address space is an owner of the objects
 * that it maps, and so must be freed before their set.
 */
#pragma once

#include "binary/object.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset; /* of start */
	struct object *object;
};

struct address_space;

struct address_space *address_space_new(void);
struct address_space *address_space_copy(struct address_space *space);
void address_space_free(struct address_space *space);
DEFINE_AUTO(address_space)

/* Trims, splits or removes whatever the new mapping overlaps. */
void address_space_insert(struct address_space *space, const struct mapping *mapping);

/* Results are NULL if there is none, and valid until the next insertion. */
const struct mapping *address_space_find(struct address_space *space, uint64_t runtime_addr);
const struct mapping *address_space_first_ending_after(struct address_space *space,
						       uint64_t runtime_addr);

static inline uint64_t mapping_object_address(const struct mapping *mapping, uint64_t runtime_addr)
{
	return object_address(mapping->object,
			      runtime_addr - mapping->start + mapping->file_offset);
}
