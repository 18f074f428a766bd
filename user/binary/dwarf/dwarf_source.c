/* DWARF as a type source: where a function's variables are, and what lies at a static address. */
#include <dwarf.h>

#include "base/array.h"
#include "binary/data/type_path.h"
#include "binary/dwarf/dwarf_function.h"
#include "binary/dwarf/dwarf_types.h"
#include "binary/dwarf/dwarf_walk.h"
#include "binary/elf/elf_data.h"
#include "bpf/types.h"

struct dwarf_source {
	struct object *object;
	struct dwarf_index index;
	struct dwarf_types *types;
	struct idmap return_type_by_addr;
};

struct pc_range {
	uint64_t start, end;
};

/* The state of reading one function's variables. */
struct collector {
	struct dwarf_source *source;
	struct dwarf_function function;
	struct pc_range wanted;
	bool has_frame_base;
	struct binding frame_base; /* only its register and offset */
	struct binding **out;
};

static bool is_register(const Dwarf_Op *op, unsigned first_atom)
{
	return op->atom - first_atom < REG_SLOTS;
}

static void read_frame_base(struct collector *collector)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *op;
	size_t count;

	if (!dwarf_attr(&collector->function.die, DW_AT_frame_base, &attribute) ||
	    dwarf_getlocation(&attribute, &op, &count) < 0 || count != 1)
		return;
	collector->has_frame_base = op->atom == DW_OP_call_frame_cfa || is_register(op, DW_OP_reg0);
	collector->frame_base.reg =
		op->atom == DW_OP_call_frame_cfa ? BINDING_CFA : op->atom - DW_OP_reg0;
}

/* Understands a register, memory at a register plus a constant, and such a sum as the value. */
static bool read_place(const struct collector *collector, const Dwarf_Op *ops, size_t count,
		       struct binding *out)
{
	bool is_value = count == 2 && ops[1].atom == DW_OP_stack_value;

	if (count != 1 && !is_value)
		return false;
	out->is_in_memory = !is_value;
	out->offset = ops->number;
	if (is_register(ops, DW_OP_reg0)) {
		out->reg = ops->atom - DW_OP_reg0;
		out->offset = 0;
		out->is_in_memory = false;
	} else if (is_register(ops, DW_OP_breg0)) {
		out->reg = ops->atom - DW_OP_breg0;
	} else if (ops->atom == DW_OP_fbreg && collector->has_frame_base) {
		out->reg = collector->frame_base.reg;
	} else {
		return false;
	}
	return out->offset == (int32_t)out->offset;
}

/* A variable that the compiler took apart has a place for each piece. */
static void add_location(struct collector *collector, struct binding whole, const Dwarf_Op *ops,
			 size_t count)
{
	struct type_table *table = dwarf_types_table(collector->source->types);
	struct binding piece = whole;
	uint32_t offset = 0;
	size_t first = 0;

	if (whole.end < collector->wanted.start || whole.start >= collector->wanted.end)
		return;
	if (read_place(collector, ops, count, &whole))
		arrput(*collector->out, whole);
	for (size_t i = 0; i < count && ops[i].atom != DW_OP_bit_piece; i++) {
		struct type_spot spot;

		if (ops[i].atom != DW_OP_piece)
			continue;
		if (read_place(collector, ops + first, i - first, &piece) &&
		    type_find_in_object(table, whole.type, (struct strided){ offset, 0 },
					ops[i].number, &spot) &&
		    spot.leaf) {
			piece.type = spot.leaf;
			arrput(*collector->out, piece);
		}
		offset += ops[i].number;
		first = i + 1;
	}
}

/* A single location holds wherever the variable's scope does. */
static void add_throughout(struct collector *collector, struct binding binding,
			   Dwarf_Attribute *location, Dwarf_Die *scope)
{
	Dwarf_Addr base = 0;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation(location, &ops, &count) < 0)
		return;
	for (ptrdiff_t at = 0;
	     (at = dwarf_ranges(scope, at, &base, &binding.start, &binding.end)) > 0;) {
		if (!base && dwarf_hasattr(scope, DW_AT_ranges)) {
			binding.start += collector->function.list_base;
			binding.end += collector->function.list_base;
		}
		if (binding.start < binding.end)
			add_location(collector, binding, ops, count);
	}
}

static void add_variable(struct collector *collector, Dwarf_Die *variable, Dwarf_Die *scope)
{
	Dwarf_Attribute location;
	Dwarf_Addr base = 0;
	Dwarf_Block block;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &location))
		return;

	struct binding binding = { .type = dwarf_types_of(collector->source->types, variable) };
	if (dwarf_formblock(&location, &block) == 0) {
		add_throughout(collector, binding, &location, scope);
		return;
	}
	for (ptrdiff_t at = 0; (at = dwarf_getlocations(&location, at, &base, &binding.start,
							&binding.end, &ops, &count)) > 0;) {
		/* An entry that names its own addresses needs no base, and lies within the code. */
		if (!base && binding.start < collector->function.list_base) {
			binding.start += collector->function.list_base;
			binding.end += collector->function.list_base;
		}
		add_location(collector, binding, ops, count);
	}
}

static bool has_code(Dwarf_Die *scope)
{
	return dwarf_hasattr(scope, DW_AT_low_pc) || dwarf_hasattr(scope, DW_AT_ranges);
}

static bool find_bindings(void *self, const struct symbol *function, struct binding **out)
{
	struct dwarf_source *source = self;
	struct collector collector = {
		source, .wanted = { function->start, function->start + function->size }, .out = out
	};

	if (!object_dwarf_function(source->object, function->start, &collector.function))
		return false;
	dwarf_index_prefer_unit(&source->index, &collector.function.die);
	read_frame_base(&collector);

	struct dwarf_walk walk = { .path = { collector.function.die } };
	bool descend = true;
	for (Dwarf_Die *die; (die = dwarf_walk_next(&walk, descend));) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
			Dwarf_Die *scope = die - 1;

			while (scope > walk.path && !has_code(scope))
				scope--;
			add_variable(&collector, die, scope);
		}
		descend = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
			  tag == DW_TAG_GNU_formal_parameter_pack;
	}

	/* An assembler describes functions too, but not their frames or variables. */
	return arrlenu(*out) || dwarf_hasattr(&collector.function.die, DW_AT_frame_base);
}

static uint32_t find_return_type(void *self, uint64_t addr)
{
	struct dwarf_source *source = self;
	uint32_t *type = idmap_slot(&source->return_type_by_addr, addr);
	struct dwarf_function function;

	if (*type == NO_ID)
		*type = object_dwarf_function(source->object, addr, &function)
				? dwarf_types_of(source->types, &function.die)
				: VOID_TYPE;
	return *type;
}

static bool find_variable(void *self, enum space space, uint64_t addr, struct variable *out)
{
	struct dwarf_source *source = self;

	if (space == SPACE_THREAD) {
		space = SPACE_BLOCK;
		if (!elf_data_block_offset(source->object, addr, &addr))
			return false;
	}

	uint32_t id = dwarf_index_variable(&source->index, space, addr);
	if (id == NO_ID)
		return false;

	struct indexed_entry entry = source->index.entries[id];
	*out = (struct variable){ .key = id + 1,
				  .offset = addr - entry.addr,
				  .type = dwarf_types_of(source->types, &entry.die) };
	return true;
}

static struct description describe_variable(void *self, uint64_t key)
{
	struct dwarf_source *source = self;

	return dwarf_index_describe(&source->index, &source->index.entries[key - 1].die);
}

static void release(void *self)
{
	struct dwarf_source *source = self;

	dwarf_types_free(source->types);
	idmap_clear(&source->return_type_by_addr);
	dwarf_index_clear(&source->index);
	free(source);
}

bool dwarf_source_open(struct object *object, struct type_source *out)
{
	static const struct type_source_operations operations = {
		find_bindings, find_return_type, find_variable, describe_variable, release,
	};
	Dwarf *dwarf = object_dwarf(object);

	if (!dwarf)
		return false;

	struct dwarf_source *source = NEW(struct dwarf_source);
	source->object = object;
	source->index.dwarf = dwarf;
	source->types = dwarf_types_new(&source->index);
	*out = (struct type_source){ &operations, source, dwarf_types_table(source->types) };
	return true;
}
