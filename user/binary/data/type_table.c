#include "binary/data/type_table.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"

#define MAX_TYPE_BYTES (UINT64_C(1) << 48)

enum {
	WORD_BYTES = 8,
	MAX_DECLARATORS = 16
};

struct type_entry {
	struct type type;
	uint64_t key;
	bool has_key, is_read;
};

struct type_table {
	struct type_reader reader;
	struct type_entry **entries;
	struct idmap by_key, pointer_by_target, made_up_by_name;
};

void description_clear(struct description *description)
{
	free(TAKE(description->name));
	free(TAKE(description->declared_at));
}

static uint32_t add_once(struct type_table *table, struct idmap *known, uint64_t key,
			 struct type_entry entry)
{
	uint32_t *id = idmap_slot(known, key);

	if (*id == NO_ID) {
		*id = arrlenu(table->entries);
		arrput(table->entries, memory_copy(&entry, sizeof(entry)));
	}
	return *id;
}

struct type_table *type_table_new(struct type_reader reader)
{
	struct type_table *table = NEW(struct type_table);

	table->reader = reader;
	arrput(table->entries, NEW(struct type_entry));
	table->entries[VOID_TYPE]->type.name = "void";
	return table;
}

void type_table_free(struct type_table *table)
{
	if (!table)
		return;
	array_for_each(entry, table->entries) {
		arrfree((*entry)->type.members);
		free(*entry);
	}
	arrfree(table->entries);
	idmap_clear(&table->by_key);
	idmap_clear(&table->pointer_by_target);
	idmap_clear(&table->made_up_by_name);
	free(table);
}

uint32_t type_for_key(struct type_table *table, uint64_t key)
{
	return add_once(table, &table->by_key, key,
			(struct type_entry){ .key = key, .has_key = true });
}

uint32_t type_pointer_to(struct type_table *table, uint32_t target)
{
	struct type_entry entry = { .type = { TYPE_POINTER, .size = WORD_BYTES,
					      .target = target } };

	return add_once(table, &table->pointer_by_target, target, entry);
}

uint32_t type_made_up(struct type_table *table, const char *name, uint64_t size)
{
	struct type_entry entry = { .type = { TYPE_SCALAR, .name = name, .size = size } };

	return add_once(table, &table->made_up_by_name, (uintptr_t)name, entry);
}

const struct type *type_get(struct type_table *table, uint32_t id)
{
	struct type_entry *entry = table->entries[id];

	if (entry->has_key && !entry->is_read) {
		entry->is_read = true;
		table->reader.read(table->reader.self, entry->key, &entry->type);
		if (entry->type.size > MAX_TYPE_BYTES) {
			entry->type.kind = TYPE_OPAQUE;
			entry->type.size = 0;
		}
	}
	return &entry->type;
}

bool type_is_same(struct type_table *table, uint32_t a, uint32_t b)
{
	for (int depth = 0; a != b && depth < MAX_DECLARATORS; depth++) {
		const struct type *x = type_get(table, a), *y = type_get(table, b);

		if (x->kind != y->kind || x->size != y->size)
			return false;
		if (x->kind != TYPE_POINTER && x->kind != TYPE_ARRAY)
			return x->name && y->name && strcmp(x->name, y->name) == 0 &&
			       arrlenu(x->members) == arrlenu(y->members);
		a = x->target;
		b = y->target;
	}
	return a == b;
}

/* gcc's names for these are not the ones that people and clang write. */
static const char *usual_spelling(const char *name)
{
	static const char *const spellings[][2] = {
		{ "short int", "short" },
		{ "short unsigned int", "unsigned short" },
		{ "long int", "long" },
		{ "long unsigned int", "unsigned long" },
		{ "long long int", "long long" },
		{ "long long unsigned int", "unsigned long long" },
		{ "__int128 unsigned", "unsigned __int128" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (strcmp(name, spellings[i][0]) == 0)
			return spellings[i][1];
	return name;
}

/* Puts one more pointer or array around a declarator such as "*[4]". */
static char *wrap_declarator(struct type_table *table, const struct type *type, const char *inner)
{
	if (type->kind == TYPE_POINTER)
		return xasprintf("*%s", inner);

	uint64_t element_size = type_get(table, type->target)->size;
	AUTO_FREE char *length = type->size && element_size
					 ? xasprintf("%" PRIu64, type->size / element_size)
					 : NULL;
	return xasprintf(inner[0] == '*' ? "(%s)[%s]" : "%s[%s]", inner, length ?: "");
}

static struct description describe(struct type_table *table, uint32_t id, bool in_full)
{
	AUTO_FREE char *declarator = xstrdup("");
	const struct type *type = type_get(table, id);

	for (int depth = 0;
	     (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) && depth < MAX_DECLARATORS;
	     depth++) {
		AUTO_FREE char *inner = declarator;

		declarator = wrap_declarator(table, type, inner);
		id = type->target;
		type = type_get(table, id);
	}

	AUTO_DESCRIPTION struct description core = { 0 };
	if (in_full && table->entries[id]->has_key && table->reader.describe)
		core = table->reader.describe(table->reader.self, table->entries[id]->key);
	return (struct description){
		.name = xasprintf("%s%s%s%s%s", type->keyword ?: "", type->keyword ? " " : "",
				  usual_spelling(core.name ?: type->name ?: "{...}"),
				  declarator[0] && declarator[0] != '[' ? " " : "", declarator),
		.declared_at = TAKE(core.declared_at),
	};
}

char *type_name_of(struct type_table *table, uint32_t id)
{
	return describe(table, id, false).name;
}

struct description type_describe(struct type_table *table, uint32_t id)
{
	return describe(table, id, true);
}
