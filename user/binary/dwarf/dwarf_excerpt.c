#include "binary/dwarf/dwarf_excerpt.h"

#include <dwarf.h>

#include "base/array.h"
#include "binary/dwarf/inflater.h"

enum {
	MAX_LENGTH_BYTES = 12
};

/* The length with which a unit or a table of lines starts. */
struct initial_length {
	uint8_t bytes[MAX_LENGTH_BYTES];
	size_t size;   /* of those bytes */
	uint64_t rest; /* what they say */
};

static bool read_length(struct inflater *in, uint64_t offset, struct initial_length *out)
{
	struct reader bytes = reader_of(out->bytes, sizeof(out->bytes));

	out->size = sizeof(uint32_t);
	if (!inflater_read(in, offset, out->bytes, out->size))
		return false;
	out->rest = reader_u32(&bytes);
	if (out->rest == DWARF3_LENGTH_64_BIT) {
		if (!inflater_read(in, offset + out->size, out->bytes + out->size,
				   sizeof(uint64_t)))
			return false;
		out->size += sizeof(uint64_t);
		out->rest = reader_u64(&bytes);
	}
	return out->rest <= inflater_size(in) - offset - out->size;
}

static bool copy_with_length(struct inflater *in, uint64_t offset,
			     const struct initial_length *length, uint8_t *out)
{
	return inflater_read(in, offset + length->size, mempcpy(out, length->bytes, length->size),
			     length->rest);
}

/* `unit` follows its length. */
static uint64_t abbreviations_of(struct reader unit, const struct initial_length *length)
{
	if (reader_u16(&unit) >= 5)
		reader_bytes(&unit, 2); /* the unit's type, and the size of an address */
	return reader_uint(&unit, length->size == MAX_LENGTH_BYTES ? 8 : 4);
}

/* Whether entries made with these abbreviations could refer to another unit. */
static bool may_refer_outside(const struct section_bytes *section, uint64_t offset)
{
	struct reader in = reader_of(section->bytes, section->size);

	reader_bytes(&in, offset);
	while (reader_leb128(&in, false)) {
		reader_leb128(&in, false); /* the tag */
		reader_bytes(&in, 1);	   /* whether it has children */
		for (uint64_t name = 1, form = 1; name || form;) {
			name = reader_leb128(&in, false);
			form = reader_leb128(&in, false);
			if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 ||
			    form == DW_FORM_indirect)
				return true;
			if (form == DW_FORM_implicit_const)
				reader_leb128(&in, true);
		}
	}
	return in.failed;
}

struct unit_choice {
	struct idmap is_wanted; /* for each unit in .debug_aranges, by its offset */
	uint64_t last_wanted;
	bool wants_unlisted; /* all other units, since any of them might hold an address */
};

static struct unit_choice choose_units(struct dwarf_units *units, const uint64_t *addrs,
				       size_t count)
{
	struct unit_choice choice = { 0 };

	array_for_each(offset, units->offsets)
		*idmap_slot(&choice.is_wanted, *offset) = false;
	for (size_t i = 0; i < count; i++) {
		uint32_t unit = range_map_find(&units->listed, addrs[i]);

		if (unit == NO_ID) {
			choice.wants_unlisted |= !dwarf_units_is_stub(units, addrs[i]);
			continue;
		}
		*idmap_slot(&choice.is_wanted, units->offsets[unit]) = true;
		choice.last_wanted = MAX(choice.last_wanted, units->offsets[unit]);
	}
	return choice;
}

/* Returns the size of the copies, or 0 if they will not do. `moved` gets their new offsets. */
static size_t copy_units(struct inflater *in, const struct unit_choice *choice,
			 const struct section_bytes *abbreviations, uint8_t *out,
			 struct idmap *moved)
{
	uint64_t end = choice->wants_unlisted ? inflater_size(in) : choice->last_wanted + 1;
	struct initial_length length;
	size_t size = 0;

	for (uint64_t offset = 0; offset < end; offset += length.size + length.rest) {
		uint32_t is_wanted = idmap_get(&choice->is_wanted, offset);

		if (!read_length(in, offset, &length))
			return 0;
		if (!(is_wanted == NO_ID ? choice->wants_unlisted : is_wanted))
			continue;
		if (!copy_with_length(in, offset, &length, out + size))
			return 0;

		struct reader unit = reader_of(out + size + length.size, length.rest);
		if (may_refer_outside(abbreviations, abbreviations_of(unit, &length)))
			return 0;
		*idmap_slot(moved, offset) = size;
		size += length.size + length.rest;
	}
	return size;
}

bool dwarf_excerpt_take(struct dwarf_view *view, struct dwarf_units *units,
			const struct elf_file *holder, const uint64_t *addrs, size_t count)
{
	AUTO(inflater) *in = dwarf_view_inflater(view, holder, SECTION_INFO);
	AUTO(inflater) *lines = dwarf_view_inflater(view, holder, SECTION_LINE);

	/* dwz puts unlisted units first, and makes the others refer to them. */
	if (!in || !lines || !count || !arrlenu(units->offsets) || units->offsets[0])
		return false;
	dwarf_view_load_section(view, holder, SECTION_ABBREV);

	struct section_bytes info = section_bytes_new(inflater_size(in));
	struct section_bytes line = section_bytes_new(inflater_size(lines));
	struct unit_choice choice = choose_units(units, addrs, count);
	AUTO_IDMAP struct idmap moved = { 0 };

	info.size = info.bytes && line.bytes
			    ? copy_units(in, &choice, &view->sections[SECTION_ABBREV],
					 (uint8_t *)info.bytes, &moved)
			    : 0;
	idmap_clear(&choice.is_wanted);
	if (!info.size) {
		section_bytes_clear(&info);
		section_bytes_clear(&line);
		return false;
	}
	view->sections[SECTION_INFO] = info;
	view->sections[SECTION_LINE] = line;
	dwarf_units_narrow(units, &moved, choice.wants_unlisted);
	return true;
}

void dwarf_excerpt_add_lines(struct dwarf_view *view, const struct elf_file *holder)
{
	AUTO(inflater) *in = dwarf_view_inflater(view, holder, SECTION_LINE);
	const struct section_bytes *section = &view->sections[SECTION_LINE];
	AUTO_ARRAY uint64_t *offsets = NULL;
	struct initial_length length;
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	uint64_t end = 0;

	/* The file may have been overwritten since room was made for its tables. */
	if (!in || inflater_size(in) != section->size)
		return;
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(view->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
		Dwarf_Word offset;

		if (dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) == 0)
			arrput(offsets, offset);
	}
	array_sort(offsets, compare_uint64);
	array_for_each(offset, offsets) {
		if (*offset < end)
			continue;
		if (!read_length(in, *offset, &length) ||
		    !copy_with_length(in, *offset, &length, (uint8_t *)section->bytes + *offset))
			return;
		end = *offset + length.size + length.rest;
	}
}
