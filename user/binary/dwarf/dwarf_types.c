#include "binary/dwarf/dwarf_types.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "binary/dwarf/dwarf_entry.h"

struct type_origin {
	Dwarf_Die die;
	Dwarf_Die named; /* the same, or the typedef that names an anonymous type */
};

struct dwarf_types {
	struct dwarf_index *index;
	struct type_table *table;
	struct type_origin *origins; /* a type's key is an index here */
	struct idmap key_by_entry;
};

static const char *keyword_of(int tag)
{
	switch (tag) {
	case DW_TAG_structure_type:
		return "struct";
	case DW_TAG_class_type:
		return "class";
	case DW_TAG_union_type:
		return "union";
	case DW_TAG_enumeration_type:
		return "enum";
	default:
		return NULL;
	}
}

static uint32_t add_origin(struct dwarf_types *types, struct type_origin origin)
{
	if (!origin.named.addr || !keyword_of(dwarf_tag(&origin.die)) || dwarf_diename(&origin.die))
		origin.named = origin.die;

	uint32_t *key = idmap_slot(&types->key_by_entry, (uintptr_t)origin.named.addr);
	if (*key == NO_ID) {
		*key = arrlenu(types->origins);
		arrput(types->origins, origin);
	}
	return type_for_key(types->table, *key);
}

uint32_t dwarf_types_of(struct dwarf_types *types, Dwarf_Die *typed)
{
	struct type_origin origin = { 0 };

	return dwarf_entry_type(typed, &origin.die, &origin.named) ? add_origin(types, origin)
								   : VOID_TYPE;
}

/* False for a virtual base, whose place is known only at run time. */
static bool read_member_offset(Dwarf_Die *die, struct type_member *out)
{
	uint64_t bytes = 0, bits = 0, from_top, unit_size;
	Dwarf_Attribute location;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_attr(die, DW_AT_data_member_location, &location) &&
	    dwarf_formudata(&location, &bytes) < 0) {
		if (dwarf_getlocation(&location, &ops, &count) < 0 || count != 1 ||
		    ops->atom != DW_OP_plus_uconst)
			return false;
		bytes = ops->number;
	}
	if (dwarf_entry_number(die, DW_AT_bit_size, &bits))
		out->bit_size = bits;
	if (dwarf_entry_number(die, DW_AT_data_bit_offset, &out->bit_offset))
		return true;
	out->bit_offset = bytes * 8;
	if (dwarf_entry_number(die, DW_AT_bit_offset, &from_top) &&
	    dwarf_entry_number(die, DW_AT_byte_size, &unit_size))
		out->bit_offset += unit_size * 8 - from_top - bits;
	return true;
}

static void read_members(struct dwarf_types *types, Dwarf_Die *parent, struct type *out)
{
	Dwarf_Die die;

	for (int at_end = dwarf_child(parent, &die); !at_end;
	     at_end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		struct type_member member = { .is_base = tag == DW_TAG_inheritance };

		if ((tag != DW_TAG_member && !member.is_base) ||
		    dwarf_hasattr(&die, DW_AT_declaration) || !read_member_offset(&die, &member))
			continue;
		member.name = dwarf_diename(&die);
		member.type = dwarf_types_of(types, &die);

		/* Each compiler has its own name and type for this. */
		if (member.name && text_starts_with(member.name, "_vptr")) {
			uint32_t slot = type_made_up(types->table, "[vtable]", sizeof(uint64_t));

			member.name = "_vptr";
			member.type = type_pointer_to(types->table, slot);
		}
		arrput(out->members, member);
	}
}

static void read_record(struct dwarf_types *types, uint64_t key, struct type *out)
{
	Dwarf_Die die = types->origins[key].die, definition;

	if (dwarf_hasattr(&die, DW_AT_declaration)) {
		if (!dwarf_index_definition(types->index, &die, &definition))
			return;
		die = definition;
		types->origins[key] = (struct type_origin){ die, die };
		out->keyword = keyword_of(dwarf_tag(&die));
	}
	if (!dwarf_entry_number(&die, DW_AT_byte_size, &out->size))
		return;
	out->kind = dwarf_tag(&die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
	read_members(types, &die, out);
}

static void read_sized(Dwarf_Die *die, enum type_kind kind, struct type *out)
{
	out->kind = kind;
	out->size = dwarf_entry_size(die);
}

static void read_type(void *self, uint64_t key, struct type *out)
{
	struct dwarf_types *types = self;
	struct type_origin origin = types->origins[key];
	int tag = dwarf_tag(&origin.die);

	out->name = dwarf_diename(&origin.named);
	out->keyword = origin.named.addr == origin.die.addr ? keyword_of(tag) : NULL;
	switch (tag) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		read_record(types, key, out);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		read_sized(&origin.die, TYPE_POINTER, out);
		out->target = dwarf_types_of(types, &origin.die);
		break;
	case DW_TAG_array_type: /* all its dimensions count as one */
		read_sized(&origin.die, TYPE_ARRAY, out);
		out->target = dwarf_types_of(types, &origin.die);
		break;
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		read_sized(&origin.die, TYPE_SCALAR, out);
		break;
	case DW_TAG_ptr_to_member_type:
		read_sized(&origin.die, TYPE_SCALAR, out);
		out->name = "[pointer to member]";
		break;
	case DW_TAG_subroutine_type:
		out->name = "[function]";
		break;
	default:
		break;
	}
}

static struct description describe_type(void *self, uint64_t key)
{
	struct dwarf_types *types = self;
	struct type_origin origin = types->origins[key];

	if (!keyword_of(dwarf_tag(&origin.die)))
		return (struct description){ 0 };
	return dwarf_index_describe(types->index, &origin.named);
}

struct dwarf_types *dwarf_types_new(struct dwarf_index *index)
{
	struct dwarf_types *types = NEW(struct dwarf_types);

	types->index = index;
	types->table = type_table_new((struct type_reader){ read_type, describe_type, types });
	return types;
}

void dwarf_types_free(struct dwarf_types *types)
{
	if (!types)
		return;
	type_table_free(types->table);
	arrfree(types->origins);
	idmap_clear(&types->key_by_entry);
	free(types);
}

struct type_table *dwarf_types_table(const struct dwarf_types *types)
{
	return types->table;
}
