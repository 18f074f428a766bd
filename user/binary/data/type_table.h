/*
 * The data types of one object, whether DWARF or BTF describes them. Typedefs and qualifiers are
 * looked through. A type gets its id when it is first mentioned, and is read when first used, so a
 * table holds only what the sampled code led to. Types may be cyclic or absurd: input defines them.
 */
#pragma once

#include "base/idmap.h"

#define VOID_TYPE 0 /* also stands for a type that is not known */

enum type_kind {
	TYPE_OPAQUE, /* void, a function, or a struct that is only declared */
	TYPE_SCALAR,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
};

struct type_member {
	const char *name; /* NULL for a base class or an anonymous member */
	uint64_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bit-field */
	uint32_t type;
	bool is_base;
};

struct type {
	enum type_kind kind;
	const char *keyword;	     /* "struct" and so on, or NULL */
	const char *name;	     /* without its scopes; or NULL */
	uint64_t size;		     /* of an array of unknown length, 0 */
	uint32_t target;	     /* of a pointer; an array's element */
	struct type_member *members; /* growable array */
};

/* What tells a type or a variable from others, for people. Either may be NULL. */
struct description {
	char *name;	   /* with its scopes */
	char *declared_at; /* "file.h:12" */
};

void description_clear(struct description *description);
#define AUTO_DESCRIPTION __attribute__((cleanup(description_clear)))

/* A key means something only to the reader. */
struct type_reader {
	void (*read)(void *self, uint64_t key, struct type *out);
	struct description (*describe)(void *self, uint64_t key); /* may be NULL */
	void *self;
};

struct type_table;

struct type_table *type_table_new(struct type_reader reader);
void type_table_free(struct type_table *table);
DEFINE_AUTO(type_table)

/* These read nothing, so the reader may call them. */
uint32_t type_for_key(struct type_table *table, uint64_t key);
uint32_t type_pointer_to(struct type_table *table, uint32_t target);

/* What the compiler, linker or kernel made, and no source declares. `name` is static. */
uint32_t type_made_up(struct type_table *table, const char *name, uint64_t size);

/* Valid as long as the table. */
const struct type *type_get(struct type_table *table, uint32_t id);

/* True also of two units' copies of one type. */
bool type_is_same(struct type_table *table, uint32_t a, uint32_t b);

/* As C would write it, "struct node *[4]", but without scopes. To be freed. */
char *type_name_of(struct type_table *table, uint32_t id);

/* The same with scopes, which is slower. The name is never NULL. */
struct description type_describe(struct type_table *table, uint32_t id);

static inline bool type_has_members(const struct type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}
