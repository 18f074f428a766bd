#include "binary/dwarf/dwarf_units.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/text.h"

#define LEFT_OUT ((Dwarf_Off)-1) /* in place of the offset of a unit that an excerpt lacks */

/* Reading a header maps the pages around it, which would add up to the whole section. */
enum {
	UNITS_PER_RELEASE = 64
};

struct unit_listing {
	struct reader ranges;
	size_t address_size;
};

static bool read_listing(struct reader *in, Dwarf_Off *offset, struct unit_listing *out)
{
	const uint8_t *start = in->at;
	uint64_t size = reader_u32(in);
	size_t offset_size = size == DWARF3_LENGTH_64_BIT ? 8 : 4;
	struct reader *set = &out->ranges;

	*set = reader_part(in, offset_size == 8 ? reader_u64(in) : size);
	uint16_t version = reader_u16(set);
	*offset = reader_uint(set, offset_size);
	out->address_size = reader_u8(set);
	if (reader_u8(set) || version != 2 || (out->address_size != 4 && out->address_size != 8))
		return false;
	reader_bytes(set, (size_t)(start - set->at) % (2 * out->address_size));
	return !set->failed;
}

/* Of several units that claim an inline function, the linker kept the first one's copy. */
static void index_listed(struct dwarf_units *units)
{
	const struct section_bytes *section = &units->view->sections[SECTION_ARANGES];
	struct reader in = reader_of(section->bytes, section->size);
	AUTO_ARRAY struct unit_listing *listings = NULL;
	struct unit_listing listing;

	for (Dwarf_Off offset; read_listing(&in, &offset, &listing);) {
		arrput(units->offsets, offset);
		arrput(listings, listing);
	}
	for (size_t i = arrlenu(listings); i--;) {
		for (listing = listings[i]; reader_left(&listing.ranges);) {
			uint64_t start = reader_uint(&listing.ranges, listing.address_size);
			uint64_t size = reader_uint(&listing.ranges, listing.address_size);

			if (start >= units->code_start)
				range_map_add(&units->listed, start, start + size, i);
		}
	}
}

/* clang lists none of its units, and a program may mix them with gcc's. */
static void index_unlisted(struct dwarf_units *units)
{
	size_t listed_count = arrlenu(units->offsets);
	AUTO_IDMAP struct idmap is_listed = { 0 };
	Dwarf_Off next;
	Dwarf_Die die;

	array_for_each(offset, units->offsets)
		*idmap_slot(&is_listed, *offset) = 0;
	for (size_t offset = 0, count = 1;
	     dwarf_nextcu(units->view->dwarf, offset, &next, NULL, NULL, NULL, NULL) == 0 &&
	     next > offset;
	     offset = next, count++) {
		if (idmap_get(&is_listed, offset) == NO_ID) {
			arrput(units->offsets, offset);
			/* libdw takes units in order, so let it while the pages are here. */
			dwarf_units_die(units, arrlenu(units->offsets) - 1, &die);
		}
		if (count % UNITS_PER_RELEASE == 0)
			elf_section_release(&units->mapped);
	}
	for (size_t i = arrlenu(units->offsets); i-- > listed_count;) {
		if (dwarf_units_die(units, i, &die))
			dwarf_units_add_ranges(units, &die, 0, &units->unlisted, i);
		if (i % UNITS_PER_RELEASE == 0)
			elf_section_release(&units->mapped);
	}
	units->has_sought_unlisted = true;
}

void dwarf_units_init(struct dwarf_units *units, const struct dwarf_view *view,
		      const struct elf_file *holder)
{
	*units = (struct dwarf_units){ .view = view, .code_start = UINT64_MAX };
	for (struct elf_section section = { 0 }; elf_file_next_section(holder, &section);) {
		if (section.header.sh_flags & SHF_EXECINSTR)
			units->code_start = MIN(units->code_start, section.header.sh_addr);
		if (text_starts_with(section.name, ".plt"))
			range_map_add(&units->stubs, section.header.sh_addr,
				      section.header.sh_addr + section.header.sh_size, 0);
		if (strcmp(section.name, ".debug_info") == 0 &&
		    !(section.header.sh_flags & SHF_COMPRESSED))
			units->mapped = section;
	}
	index_listed(units);
}

void dwarf_units_clear(struct dwarf_units *units)
{
	arrfree(units->offsets);
	range_map_clear(&units->listed);
	range_map_clear(&units->unlisted);
	range_map_clear(&units->stubs);
}

bool dwarf_units_is_stub(struct dwarf_units *units, uint64_t addr)
{
	return range_map_find(&units->stubs, addr) != NO_ID;
}

void dwarf_units_narrow(struct dwarf_units *units, const struct idmap *moved, bool has_unlisted)
{
	array_for_each(offset, units->offsets) {
		uint32_t new_offset = idmap_get(moved, *offset);

		*offset = new_offset == NO_ID ? LEFT_OUT : new_offset;
	}
	units->lacks_unlisted = !has_unlisted;
}

bool dwarf_units_cover(struct dwarf_units *units, uint64_t addr)
{
	uint32_t unit = range_map_find(&units->listed, addr);

	if (unit != NO_ID)
		return units->offsets[unit] != LEFT_OUT;
	return !units->lacks_unlisted || dwarf_units_is_stub(units, addr);
}

/* libdw reads the header of every unit before the one asked for, so it is led there in steps. */
static void approach(struct dwarf_units *units, uint32_t unit)
{
	Dwarf_Die die;

	for (; units->mapped.bytes && units->reached + UNITS_PER_RELEASE < unit;
	     units->reached += UNITS_PER_RELEASE) {
		dwarf_units_die(units, units->reached + UNITS_PER_RELEASE, &die);
		elf_section_release(&units->mapped);
	}
}

uint32_t dwarf_units_find(struct dwarf_units *units, uint64_t addr)
{
	uint32_t unit = range_map_find(&units->listed, addr);

	if (unit != NO_ID) {
		approach(units, unit);
		return unit;
	}
	if (dwarf_units_is_stub(units, addr))
		return NO_ID;
	if (!units->has_sought_unlisted)
		index_unlisted(units);
	return range_map_find(&units->unlisted, addr);
}

bool dwarf_units_die(const struct dwarf_units *units, uint32_t unit, Dwarf_Die *out)
{
	Dwarf *dwarf = units->view->dwarf;
	Dwarf_Off offset = units->offsets[unit], next;
	size_t header_size;

	return dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
	       dwarf_offdie(dwarf, offset + header_size, out);
}

bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die, Dwarf_Addr list_base,
			    struct range_map *map, uint32_t value)
{
	Dwarf_Addr base = 0, start, end;
	bool has_code = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		Dwarf_Addr shift =
			list_base && !base && dwarf_hasattr(die, DW_AT_ranges) ? list_base : 0;

		if (start + shift >= units->code_start) {
			range_map_add(map, start + shift, end + shift, value);
			has_code = true;
		}
	}
	return has_code;
}
