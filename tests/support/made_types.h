/* A type source for tests, whose types, bindings and one global are simply listed. */
#pragma once

#include "binary/data/data_flow.h"

enum {
	MADE_TYPE_COUNT = 24,
	MADE_CODE_ADDR = 0x1000,
	MADE_GLOBAL_ADDR = 0x9000,
};

struct made_types {
	struct type types[MADE_TYPE_COUNT]; /* by id; the first stands for void */
	struct binding *bindings;	    /* growable array */
	uint32_t global_type, return_type;

	struct object_set *objects;
	struct data_context context;
};

/* Its types are read when first used, so fill them in before that. */
struct made_types *made_types_new(void);
void made_types_free(struct made_types *made);
DEFINE_AUTO(made_types)

void made_types_add_member(struct made_types *made, uint32_t parent, const char *name,
			   uint64_t offset, uint32_t type);

/* A function at MADE_CODE_ADDR. */
struct data_code *made_code(const void *bytes, size_t size);
