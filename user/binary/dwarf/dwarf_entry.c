#include "binary/dwarf/dwarf_entry.h"

#include <dwarf.h>

enum {
	MAX_LINKS = 64
};

bool dwarf_entry_number(Dwarf_Die *die, unsigned attribute, uint64_t *out)
{
	Dwarf_Attribute found;

	return dwarf_formudata(dwarf_attr(die, attribute, &found), out) == 0;
}

static bool follow(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, attribute, &link), &next))
		return false;
	*die = next;
	return true;
}

bool dwarf_entry_type(Dwarf_Die *typed, Dwarf_Die *out, Dwarf_Die *named)
{
	*out = *typed;
	for (int i = 0; i < MAX_LINKS && follow(out, DW_AT_type); i++) {
		follow(out, DW_AT_signature);

		int tag = dwarf_tag(out);
		if (tag == DW_TAG_typedef)
			*named = *out;
		else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
			 tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type)
			return true;
	}
	return false;
}

/* Of all dimensions together. Indexes start at 0 in the languages that matter here. */
static uint64_t element_count(Dwarf_Die *array)
{
	uint64_t total = 1;
	Dwarf_Die range;

	for (int at_end = dwarf_child(array, &range); !at_end;
	     at_end = dwarf_siblingof(&range, &range)) {
		uint64_t count = 0;

		if (dwarf_entry_number(&range, DW_AT_upper_bound, &count))
			count++;
		dwarf_entry_number(&range, DW_AT_count, &count);
		if (__builtin_mul_overflow(total, count, &total))
			return 0;
	}
	return total;
}

uint64_t dwarf_entry_size(Dwarf_Die *type)
{
	Dwarf_Die die = *type, named;
	uint64_t count = 1, size = 0;

	for (int i = 0; dwarf_tag(&die) == DW_TAG_array_type; i++)
		if (i == MAX_LINKS || __builtin_mul_overflow(count, element_count(&die), &count) ||
		    !dwarf_entry_type(&die, &die, &named))
			return 0;
	if (dwarf_aggregate_size(&die, &size) < 0 || __builtin_mul_overflow(count, size, &size))
		return 0;
	return size;
}
