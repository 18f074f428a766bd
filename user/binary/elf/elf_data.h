/* Where an object's data lies, and what the dynamic linker puts into its global offset table. */
#pragma once

#include "binary/data/type_source.h"

/* Whether the object address is in a loaded segment. */
bool elf_data_holds(const struct object *object, uint64_t addr);

/* If the object's code names its data by absolute addresses and this is one, its object address. */
bool elf_data_absolute(const struct object *object, uint64_t number, uint64_t *addr);

/* The size of the object's thread-local block, as it is laid out below the thread pointer. */
uint64_t elf_data_block_size(const struct object *object);

/* From an offset to the thread pointer to one in that block, which only programs have fixed. */
bool elf_data_block_offset(const struct object *object, int64_t from_thread, uint64_t *out);

/* What a slot of the table stands for. */
struct got_slot {
	enum space space; /* SPACE_NONE if that is another object's */
	bool is_argument; /* it and the next are for __tls_get_addr(), which returns `addr` */
	uint64_t addr;
};

/* One that is all zeros is empty. */
struct got {
	struct got_slot *slots; /* growable array */
	struct idmap by_addr;
};

void got_read(struct got *got, const struct object *object);
void got_clear(struct got *got);

/* NULL if no slot is at that object address. */
const struct got_slot *got_find(const struct got *got, uint64_t addr);
