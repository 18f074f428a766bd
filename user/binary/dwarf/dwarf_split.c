#include "binary/dwarf/dwarf_split.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/reader.h"

enum {
	MAX_DWO_BYTES = 1 << 30
};

/* What each column id of a package's index stands for. Before DWARF 5, the last was macros. */
static const struct {
	uint32_t id;
	enum dwarf_section section;
} package_columns[] = {
	{ DW_SECT_INFO, SECTION_INFO },		{ DW_SECT_ABBREV, SECTION_ABBREV },
	{ DW_SECT_LINE, SECTION_LINE },		{ DW_SECT_STR_OFFSETS, SECTION_STR_OFFSETS },
	{ DW_SECT_LOCLISTS, SECTION_LOCLISTS }, { DW_SECT_LOCLISTS, SECTION_LOC },
	{ DW_SECT_RNGLISTS, SECTION_RNGLISTS },
};

static struct section_bytes slice(const struct section_bytes *whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole->size)
		return (struct section_bytes){ 0 };
	return (struct section_bytes){ whole->bytes + offset, MIN(size, whole->size - offset),
				       false };
}

/* The unit's row in the index, counting from 1; or 0. Leaves `in` after the hash table. */
static uint64_t find_row(struct reader *in, uint64_t slot_count, uint64_t id)
{
	struct reader ids = reader_part(in, slot_count * sizeof(uint64_t));
	struct reader rows = reader_part(in, slot_count * sizeof(uint32_t));

	while (reader_left(&ids)) {
		uint32_t row = reader_u32(&rows);

		if (reader_u64(&ids) == id)
			return row;
	}
	return 0;
}

static bool load_from_package(const struct split_units *units, uint64_t id, struct dwarf_view *view)
{
	struct elf_section index;

	if (!units->package || !elf_file_find_section(units->package, ".debug_cu_index", &index))
		return false;

	struct reader in = reader_of(index.bytes, index.header.sh_size);
	reader_bytes(&in, 4); /* version */
	uint64_t row_size = reader_u32(&in) * sizeof(uint32_t);
	uint64_t row_count = reader_u32(&in);
	uint64_t row = find_row(&in, reader_u32(&in), id);
	if (!row || row > row_count)
		return false;

	struct reader columns = reader_part(&in, row_size);
	reader_array(&in, row - 1, row_size);
	struct reader offsets = reader_part(&in, row_size);
	reader_array(&in, row_count - 1, row_size);
	while (reader_left(&columns)) {
		uint32_t column = reader_u32(&columns);
		uint32_t offset = reader_u32(&offsets);
		uint32_t size = reader_u32(&in);

		for (size_t i = 0; i < ARRAY_SIZE(package_columns); i++) {
			enum dwarf_section which = package_columns[i].section;

			if (package_columns[i].id == column)
				view->sections[which] =
					slice(&units->packaged.sections[which], offset, size);
		}
	}
	view->sections[SECTION_STR] = slice(&units->packaged.sections[SECTION_STR], 0, UINT64_MAX);
	return true;
}

/* Copies the sections, since a program may have more .dwo files than we may keep open. */
static bool load_from_file(const struct split_units *units, const char *path,
			   struct dwarf_view *view)
{
	AUTO(elf_file) *file = elf_file_open(file_access_open(units->access, path), path);

	if (!file || file->size > MAX_DWO_BYTES)
		return false;
	dwarf_view_load(view, file);
	for (int which = 0; which < SECTION_COUNT; which++) {
		struct section_bytes *section = &view->sections[which];

		if (section->size && !section->is_owned) {
			uint8_t *copy = xcalloc(section->size + 1, 1);

			section->bytes = memcpy(copy, section->bytes, section->size);
			section->is_owned = true;
		}
	}
	return elf_file_is_intact(file);
}

static bool find_either(Dwarf_Die *die, unsigned standard, unsigned gnu, Dwarf_Attribute *out)
{
	return dwarf_attr(die, standard, out) || dwarf_attr(die, gnu, out);
}

/* A split unit counts its addresses and older ranges from where its skeleton says they start. */
static void lend_tables(const struct split_units *units, Dwarf_Die *skeleton,
			struct dwarf_view *view)
{
	static const struct {
		unsigned standard, gnu;
		enum dwarf_section section;
	} tables[] = { { DW_AT_addr_base, DW_AT_GNU_addr_base, SECTION_ADDR },
		       { DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base, SECTION_RANGES } };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		enum dwarf_section which = tables[i].section;
		Dwarf_Attribute attribute;
		Dwarf_Word base = 0;

		if (find_either(skeleton, tables[i].standard, tables[i].gnu, &attribute))
			dwarf_formudata(&attribute, &base);
		if (!view->sections[which].size)
			view->sections[which] =
				slice(&units->skeletons->sections[which], base, UINT64_MAX);
	}
}

static uint64_t unit_id(Dwarf_Die *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

static bool find_in_view(const struct dwarf_view *view, uint64_t id, Dwarf_Die *out)
{
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(view->dwarf, cu, &cu, NULL, NULL, out, NULL) == 0;)
		if (out->cu && unit_id(out) == id)
			return true;
	return false;
}

/* Looks in the .dwo file at `path`, or in the package if that is NULL. */
static bool try_source(struct split_units *units, Dwarf_Die *skeleton, const char *path,
		       Dwarf_Die *out)
{
	struct dwarf_view *view = NEW(struct dwarf_view);
	uint64_t id = unit_id(skeleton);

	view->is_split = true;
	view->has_data = units->skeletons->has_data;
	if (path ? load_from_file(units, path, view) : load_from_package(units, id, view)) {
		lend_tables(units, skeleton, view);
		if (dwarf_view_begin(view, units->program) && find_in_view(view, id, out)) {
			arrput(units->views, view);
			return true;
		}
	}
	dwarf_view_clear(view);
	free(view);
	return false;
}

static void seek_package(struct split_units *units)
{
	AUTO_FREE char *path = xasprintf("%s.dwp", units->program->path);

	units->is_package_sought = true;
	units->package = elf_file_open(file_access_open(units->access, path), path);
	units->packaged.is_split = true;
	units->packaged.has_data = units->skeletons->has_data;
	if (units->package)
		dwarf_view_load(&units->packaged, units->package);
}

bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;

	if (!units->is_package_sought)
		seek_package(units);
	if (try_source(units, skeleton, NULL, out))
		return true;

	const char *name = find_either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute)
				   ? dwarf_formstring(&attribute)
				   : NULL;
	if (!name)
		return false;

	/* Where it was built; else beside the program, in case they were moved together. */
	const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	AUTO_FREE char *built = xasprintf("%s/%s", folder && name[0] != '/' ? folder : "", name);
	AUTO_FREE char *below = path_beside(units->program->path, name);
	AUTO_FREE char *beside = path_beside(units->program->path, basename(name));
	return try_source(units, skeleton, built, out) || try_source(units, skeleton, below, out) ||
	       try_source(units, skeleton, beside, out);
}

void split_units_clear(struct split_units *units)
{
	array_for_each(view, units->views) {
		dwarf_view_clear(*view);
		free(*view);
	}
	arrfree(units->views);
	dwarf_view_clear(&units->packaged);
	elf_file_free(units->package);
}
