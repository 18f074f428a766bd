/* What data-flow analysis asks of debug information: DWARF for files, BTF for the kernel. */
#pragma once

#include "binary/data/type_table.h"
#include "binary/object.h"

/* What a number counts from. */
enum space {
	SPACE_NONE,
	SPACE_IMAGE,  /* an object address */
	SPACE_FRAME,  /* from the CFA */
	SPACE_THREAD, /* from the thread pointer, or the start of a CPU's own data */
	SPACE_BLOCK,  /* from the start of the object's thread-local block */
};

enum {
	BINDING_CFA = UINT8_MAX /* in place of a register */
};

/* Where a local variable, or a piece of one, is while some code runs. */
struct binding {
	uint64_t start, end; /* if they are equal, it holds on arriving there from above */
	int64_t offset;
	uint32_t type;
	uint8_t reg;	   /* its slot */
	bool is_in_memory; /* `reg + offset` is its address; else that is its value */
};

/* A global, a static, a thread-local or a per-CPU variable. */
struct variable {
	uint64_t key;	/* unique in its source, and never 0 */
	int64_t offset; /* of the address that it was found by */
	uint32_t type;
	bool is_per_cpu;
	bool holds_thread_base; /* its value is the start of SPACE_THREAD */
};

struct type_source_operations {
	/* Appends those of a function, inner scopes last. False if it is not described. */
	bool (*bindings)(void *self, const struct symbol *function, struct binding **out);

	/* Of the function that starts at `addr`. */
	uint32_t (*return_type)(void *self, uint64_t addr);

	bool (*variable_at)(void *self, enum space space, uint64_t addr, struct variable *out);
	struct description (*describe_variable)(void *self, uint64_t key);
	void (*free)(void *self);
};

struct type_source {
	const struct type_source_operations *operations;
	void *self;
	struct type_table *types; /* owned by `self` */
};

/* These return false if the object has no such information. It must outlive the source. */
bool dwarf_source_open(struct object *object, struct type_source *out);
bool btf_source_open(struct object *object, struct type_source *out);
