/*
 * The running kernel's BTF as a type source. It has no local variables, so all starts from function
 * prototypes and per-CPU variables.
 */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/array.h"
#include "base/intern.h"
#include "binary/data/data_code.h"
#include "binary/data/type_source.h"
#include "binary/kernel/kernel_arch.h"
#include "binary/object_set.h"
#include "binary/range_map.h"

enum {
	WORD_BYTES = 8,
	MAX_ALIASES = 64,
	FIRST_PAGE_BYTES = 4096,
	AMBIGUOUS = 0, /* in place of a function's BTF id */
};

struct per_cpu_variable {
	const char *name;
	uint32_t offset, btf_type;
};

struct btf_source {
	struct object *object;
	struct btf *base, *btf; /* the first is NULL unless the second is a module's */
	struct type_table *types;

	struct intern *names;
	uint32_t *functions; /* BTF ids, by the id of the name */

	struct per_cpu_variable *variables;
	struct range_map variable_by_offset;
	bool has_per_cpu_base;
	uint64_t per_cpu_base; /* as the kernel was linked */
};

static uint64_t linked_text_addr(void)
{
	return arch_host()->kernel->linked_text_addr;
}

static uint32_t type_of(struct btf_source *source, uint32_t id)
{
	uint32_t last_typedef = 0;

	for (int i = 0; id && i < MAX_ALIASES; i++) {
		const struct btf_type *type = btf__type_by_id(source->btf, id);

		if (!type)
			break;
		if (!btf_is_mod(type) && !btf_is_typedef(type)) {
			bool is_anonymous = !type->name_off &&
					    (btf_is_composite(type) || btf_is_any_enum(type));

			return type_for_key(source->types,
					    idmap_pair(is_anonymous ? last_typedef : 0, id));
		}
		last_typedef = btf_is_typedef(type) ? id : last_typedef;
		id = type->type;
	}
	return VOID_TYPE;
}

static const char *name_at(const struct btf_source *source, uint32_t offset)
{
	return offset ? btf__name_by_offset(source->btf, offset) : NULL;
}

static void read_members(struct btf_source *source, const struct btf_type *type, struct type *out)
{
	for (unsigned i = 0; i < btf_vlen(type); i++) {
		struct type_member member = {
			.name = name_at(source, btf_members(type)[i].name_off),
			.bit_offset = btf_member_bit_offset(type, i),
			.bit_size = btf_member_bitfield_size(type, i),
			.type = type_of(source, btf_members(type)[i].type),
		};

		arrput(out->members, member);
	}
}

/* A key holds the type's id, and above it that of the typedef that names it, or 0. */
static void read_type(void *self, uint64_t key, struct type *out)
{
	struct btf_source *source = self;
	const struct btf_type *type = btf__type_by_id(source->btf, (uint32_t)key);

	out->name = name_at(source, type->name_off);
	out->size = MAX(btf__resolve_size(source->btf, (uint32_t)key), 0);
	if (btf_is_composite(type)) {
		out->kind = btf_is_union(type) ? TYPE_UNION : TYPE_STRUCT;
		out->keyword = btf_is_union(type) ? "union" : "struct";
		read_members(source, type, out);
	} else if (btf_is_ptr(type) || btf_is_array(type)) {
		out->kind = btf_is_ptr(type) ? TYPE_POINTER : TYPE_ARRAY;
		out->target =
			type_of(source, btf_is_ptr(type) ? type->type : btf_array(type)->type);
	} else if (btf_is_int(type) || btf_is_float(type) || btf_is_any_enum(type)) {
		out->kind = TYPE_SCALAR;
		out->keyword = btf_is_any_enum(type) ? "enum" : NULL;
	} else if (btf_is_fwd(type)) {
		out->keyword = btf_kflag(type) ? "union" : "struct";
	} else {
		out->name = "[function]";
	}
	if (key >> 32) {
		out->keyword = NULL;
		out->name = name_at(source, btf__type_by_id(source->btf, key >> 32)->name_off);
	}
}

/* Where the function's id is kept; NO_ID if BTF does not have it. */
static uint32_t *function_named(struct btf_source *source, const char *name)
{
	uint32_t id = intern_string(source->names, name);

	if (id == arrlenu(source->functions))
		arrput(source->functions, NO_ID);
	return &source->functions[id];
}

/* BTF goes by name, so it cannot say which of several static functions it describes. */
static const struct btf_type *prototype_of(struct btf_source *source, const char *name)
{
	uint32_t id = name ? *function_named(source, name) : NO_ID;
	struct symbol only;

	if (id == NO_ID || id == AMBIGUOUS || !object_symbol_named(source->object, name, &only))
		return NULL;

	const struct btf_type *prototype =
		btf__type_by_id(source->btf, btf__type_by_id(source->btf, id)->type);
	return prototype && btf_is_func_proto(prototype) ? prototype : NULL;
}

static uint64_t size_of(struct btf_source *source, uint32_t type)
{
	return type_get(source->types, type)->size;
}

/* A copy that the compiler has changed has a suffix, and so no prototype. */
static bool find_bindings(void *self, const struct symbol *function, struct binding **out)
{
	struct btf_source *source = self;
	const struct btf_type *prototype = prototype_of(source, function->name);
	const struct arch_data *arch = arch_host()->data;
	size_t used = 0;

	if (!prototype || size_of(source, type_of(source, prototype->type)) > 2 * WORD_BYTES)
		return true;
	for (unsigned i = 0; i < btf_vlen(prototype) && used < arch->argument_reg_count; i++) {
		uint32_t type = type_of(source, btf_params(prototype)[i].type);
		struct binding binding = { function->start, function->start, .type = type,
					   .reg = arch->argument_regs[used] };

		if (size_of(source, type) > 2 * WORD_BYTES)
			continue;
		arrput(*out, binding);
		used += howmany(size_of(source, type), WORD_BYTES);
	}
	return true;
}

static uint32_t find_return_type(void *self, uint64_t addr)
{
	struct btf_source *source = self;
	struct symbol callee;

	if (!object_symbol(source->object, addr, &callee) || callee.start != addr)
		return VOID_TYPE;

	const struct btf_type *prototype = prototype_of(source, callee.name);
	return prototype ? type_of(source, prototype->type) : VOID_TYPE;
}

static bool find_variable(void *self, enum space space, uint64_t addr, struct variable *out)
{
	struct btf_source *source = self;
	uint64_t linked = space == SPACE_IMAGE ? addr + linked_text_addr() : addr;
	uint64_t offset = linked - source->per_cpu_base;

	/* Before Linux 6.15 the base is 0, where a small number is likelier a member's offset. */
	if (!source->has_per_cpu_base || linked < FIRST_PAGE_BYTES)
		return false;

	uint32_t id = range_map_find(&source->variable_by_offset, offset);
	if (id == NO_ID)
		return false;

	const struct per_cpu_variable *variable = &source->variables[id];
	*out = (struct variable){ .key = id + 1,
				  .offset = offset - variable->offset,
				  .type = type_of(source, variable->btf_type),
				  .is_per_cpu = true,
				  .holds_thread_base =
					  strcmp(variable->name, "this_cpu_off") == 0 };
	return true;
}

static struct description describe_variable(void *self, uint64_t key)
{
	const struct btf_source *source = self;

	return (struct description){ .name = xstrdup(source->variables[key - 1].name) };
}

static void read_per_cpu_section(struct btf_source *source, const struct btf_type *section)
{
	for (unsigned i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = &btf_var_secinfos(section)[i];
		const struct btf_type *variable = btf__type_by_id(source->btf, place->type);
		const char *name = variable ? name_at(source, variable->name_off) : NULL;

		if (!name || !place->size)
			continue;
		range_map_add(&source->variable_by_offset, place->offset,
			      (uint64_t)place->offset + place->size, arrlenu(source->variables));
		arrput(source->variables,
		       ((struct per_cpu_variable){ name, place->offset, variable->type }));
	}
}

/* A module's own functions are the ones that its code has; its per-CPU section is elsewhere. */
static void read_names(struct btf_source *source)
{
	uint32_t first_own = source->base ? btf__type_cnt(source->base) : 1;

	for (uint32_t id = 1; id < btf__type_cnt(source->btf); id++) {
		const struct btf_type *type = btf__type_by_id(source->btf, id);
		const char *name = name_at(source, type->name_off) ?: "";

		if (btf_is_func(type) && id >= first_own) {
			uint32_t *function = function_named(source, name);

			*function = *function == NO_ID ? id : AMBIGUOUS;
		} else if (btf_is_datasec(type) && !source->base &&
			   strcmp(name, ".data..percpu") == 0) {
			read_per_cpu_section(source, type);
		}
	}
}

/*
 * Kernels need not list the addresses of their data. But one function does nothing except read the
 * current task, which is a per-CPU variable or, from Linux 6.2 to 6.14, first in one.
 */
static void find_per_cpu_base(struct btf_source *source)
{
	const struct per_cpu_variable *current = NULL;
	struct symbol reader;

	array_for_each(variable, source->variables)
		if (!strcmp(variable->name, "current_task") || !strcmp(variable->name, "pcpu_hot"))
			current = variable;
	if (!current || !object_symbol_named(source->object, "bpf_get_current_task", &reader))
		return;

	AUTO(data_code) *code = data_code_read(source->object, &reader);
	if (!code)
		return;
	array_for_each(step, code->steps) {
		if (!step->touches_data || !step->memory.is_per_thread)
			continue;
		source->per_cpu_base = step->memory.displacement - current->offset +
				       (step->memory.base == REG_IMAGE ? linked_text_addr() : 0);
		source->has_per_cpu_base = source->per_cpu_base % FIRST_PAGE_BYTES == 0;
		return;
	}
}

static void release(void *self)
{
	struct btf_source *source = self;

	type_table_free(source->types);
	intern_free(source->names);
	arrfree(source->functions);
	arrfree(source->variables);
	range_map_clear(&source->variable_by_offset);
	btf__free(source->btf);
	btf__free(source->base);
	free(source);
}

static bool load(struct btf_source *source, const char *path)
{
	libbpf_print_fn_t printer = libbpf_set_print(NULL);

	source->btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
	if (source->btf && strcmp(path, KERNEL_PATH) != 0) {
		AUTO_FREE char *module = xasprintf("%.*s", (int)strcspn(path + 1, "]/"), path + 1);

		source->base = source->btf;
		source->btf = path[0] == '[' ? btf__load_module_btf(module, source->base) : NULL;
	}
	libbpf_set_print(printer);
	return source->btf;
}

bool btf_source_open(struct object *object, struct type_source *out)
{
	static const struct type_source_operations operations = {
		find_bindings, find_return_type, find_variable, describe_variable, release,
	};
	struct btf_source *source = NEW(struct btf_source);

	if (!load(source, object_info(object)->path)) {
		release(source);
		return false;
	}
	source->object = object;
	source->names = intern_new();
	source->types = type_table_new((struct type_reader){ .read = read_type, .self = source });
	read_names(source);
	find_per_cpu_base(source);
	*out = (struct type_source){ &operations, source, source->types };
	return true;
}
