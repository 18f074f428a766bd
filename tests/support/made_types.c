#include "tests/support/made_types.h"

#include "base/array.h"
#include "binary/object_set.h"
#include "binary/x86/x86_data_step.h"

static void read_type(void *self, uint64_t key, struct type *out)
{
	struct made_types *made = self;

	*out = made->types[key];
	out->members = NULL;
	array_for_each(member, made->types[key].members)
		arrput(out->members, *member);
}

static bool find_bindings(void *self, const struct symbol *function UNUSED, struct binding **out)
{
	struct made_types *made = self;

	array_for_each(binding, made->bindings)
		arrput(*out, *binding);
	return true;
}

static uint32_t find_return_type(void *self, uint64_t addr UNUSED)
{
	return ((struct made_types *)self)->return_type;
}

static bool find_variable(void *self, enum space space, uint64_t addr, struct variable *out)
{
	struct made_types *made = self;

	*out = (struct variable){ 0 };
	if (space != SPACE_IMAGE || addr - MADE_GLOBAL_ADDR >= made->types[made->global_type].size)
		return false;
	*out = (struct variable){ 1, addr - MADE_GLOBAL_ADDR, .type = made->global_type };
	return true;
}

struct made_types *made_types_new(void)
{
	static const struct type_source_operations operations = { .bindings = find_bindings,
								  .return_type = find_return_type,
								  .variable_at = find_variable };
	struct made_types *made = NEW(struct made_types);
	struct type_table *table =
		type_table_new((struct type_reader){ .read = read_type, .self = made });

	/* Ids are given in order, so each equals its key. */
	for (uint32_t id = 1; id < MADE_TYPE_COUNT; id++)
		type_for_key(table, id);
	made->objects = object_set_new(&(struct object_search){ 0 });
	made->context.object = object_set_unknown(made->objects);
	made->context.source = (struct type_source){ &operations, made, table };
	return made;
}

void made_types_free(struct made_types *made)
{
	for (size_t id = 0; id < MADE_TYPE_COUNT; id++)
		arrfree(made->types[id].members);
	arrfree(made->bindings);
	type_table_free(made->context.source.types);
	object_set_free(made->objects);
	free(made);
}

void made_types_add_member(struct made_types *made, uint32_t parent, const char *name,
			   uint64_t offset, uint32_t type)
{
	arrput(made->types[parent].members,
	       ((struct type_member){ name, 8 * offset, .type = type }));
}

struct data_code *made_code(const void *bytes, size_t size)
{
	return data_code_new(&x86_64_data, &(struct symbol){ "made", MADE_CODE_ADDR, size }, bytes);
}
