#include "binary/dwarf/dwarf_name.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "binary/demangle.h"

enum {
	MAX_SCOPES = 64,
	MAX_LINKS = 16
};

void dwarf_namer_clear(struct dwarf_namer *namer)
{
	array_for_each(list, namer->lists)
		arrfree(*list);
	arrfree(namer->lists);
	idmap_clear(&namer->list_by_parent);
}

static const Dwarf_Off *children_of(struct dwarf_namer *namer, Dwarf_Die *parent)
{
	uint32_t *index = idmap_slot(&namer->list_by_parent, (uintptr_t)parent->addr);

	if (*index == NO_ID) {
		Dwarf_Off *list = NULL;
		Dwarf_Die child;

		for (int at_end = dwarf_child(parent, &child); !at_end;
		     at_end = dwarf_siblingof(&child, &child))
			arrput(list, dwarf_dieoffset(&child));
		*index = arrlenu(namer->lists);
		arrput(namer->lists, list);
	}
	return namer->lists[*index];
}

/* Goes down from the unit, each time to the last child that starts at or before the entry. */
static bool find_parent(struct dwarf_namer *namer, Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Off target = dwarf_dieoffset(die);

	if (!dwarf_diecu(die, parent, NULL, NULL))
		return false;
	for (int depth = 0; depth < MAX_SCOPES; depth++) {
		const Dwarf_Off *children = children_of(namer, parent);
		size_t count = arrlenu(children);

		for (; count > 1; count -= count / 2)
			children += children[count / 2] <= target ? count / 2 : 0;
		if (count && *children == target)
			return depth > 0;
		if (!count || !dwarf_offdie(dwarf_cu_getdwarf(die->cu), *children, parent))
			return false;
	}
	return false;
}

/* A definition or an inlined copy lies anywhere; its declaration lies in its scope. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int i = 0; i < MAX_LINKS; i++) {
		Dwarf_Attribute link;
		Dwarf_Die next;

		if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &link)
					       ?: dwarf_attr(&die, DW_AT_specification, &link),
				       &next))
			break;
		die = next;
	}
	return die;
}

static char *demangled_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(
		dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
			?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));

	return name && is_mangled(name) ? demangle(name) : NULL;
}

/* NULL for a scope that is no part of a name. `inner` is the name so far. */
static const char *scope_name(Dwarf_Die *scope, const char *inner)
{
	const char *name = dwarf_diename(scope);

	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return name ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (name && !text_starts_with(name, "<lambda"))
			return name;
		return text_starts_with(inner, "operator()") ? "{lambda}" : "{unnamed type}";
	case DW_TAG_subprogram:
		return name;
	default:
		return NULL;
	}
}

char *dwarf_namer_function(struct dwarf_namer *namer, Dwarf_Die *function, bool has_scopes)
{
	char *name = demangled_name(function);
	const char *plain = name ? NULL : dwarf_diename(function);

	if (!plain)
		return name;

	/* Compilers leave out the linker's name of a function that no other unit can see. */
	name = xstrdup(plain);
	Dwarf_Die scope = *function;
	for (int i = 0; has_scopes && i < MAX_SCOPES; i++) {
		Dwarf_Die declaration = declaration_of(scope);

		if (!find_parent(namer, &declaration, &scope))
			break;

		AUTO_FREE char *whole =
			dwarf_tag(&scope) == DW_TAG_subprogram ? demangled_name(&scope) : NULL;
		const char *prefix = whole ?: scope_name(&scope, name);
		if (prefix) {
			AUTO_FREE char *inner = name;

			name = xasprintf("%s::%s", prefix, inner);
		}
		if (whole)
			break;
	}
	return name;
}
