#include "binary/dwarf/dwarf_index.h"

#include <dwarf.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "binary/dwarf/dwarf_entry.h"
#include "binary/dwarf/dwarf_walk.h"

enum {
	MAX_NAMESAKES = 64 /* classes of one name that are tried for a declaration */
};

void dwarf_index_clear(struct dwarf_index *index)
{
	dwarf_namer_clear(&index->namer);
	idmap_clear(&index->known_units);
	idmap_clear(&index->class_by_name_hash);
	arrfree(index->waiting_units);
	arrfree(index->entries);
	range_map_clear(&index->globals);
	range_map_clear(&index->thread_locals);
}

/* In C, one name may mean a different struct in each file, and a name has no scopes. */
static bool is_in_c(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

void dwarf_index_prefer_unit(struct dwarf_index *index, Dwarf_Die *entry)
{
	uint32_t *known = idmap_slot(&index->known_units, (uintptr_t)entry->cu);
	Dwarf_Die unit;

	if (*known == NO_ID && dwarf_diecu(entry, &unit, NULL, NULL))
		arrput(index->waiting_units, unit);
	*known = 0;
}

static bool read_operand(Dwarf_Attribute *location, Dwarf_Op *op, uint64_t *out)
{
	Dwarf_Attribute indexed;

	switch (op->atom) {
	case DW_OP_addr:
	case DW_OP_const4u:
	case DW_OP_const8u:
		*out = op->number;
		return true;
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return dwarf_getlocation_attr(location, op, &indexed) == 0 &&
		       dwarf_formaddr(&indexed, out) == 0;
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return dwarf_getlocation_attr(location, op, &indexed) == 0 &&
		       dwarf_formudata(&indexed, out) == 0;
	default:
		return false;
	}
}

/* Most variables are local, and parsing their locations would cost more than all the rest. */
static bool may_be_static(Dwarf_Attribute *location)
{
	Dwarf_Block block;

	if (dwarf_formblock(location, &block) < 0 || !block.length)
		return false;
	return block.data[0] < DW_OP_reg0 || block.data[0] > DW_OP_bregx;
}

static void add_variable(struct dwarf_index *index, Dwarf_Die *die)
{
	struct indexed_entry entry = { .die = *die };
	Dwarf_Attribute location;
	Dwarf_Die type, named;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &location) || !may_be_static(&location) ||
	    dwarf_getlocation(&location, &ops, &count) < 0 || !count ||
	    !read_operand(&location, ops, &entry.addr))
		return;

	bool is_thread_local = count == 2 && (ops[1].atom == DW_OP_form_tls_address ||
					      ops[1].atom == DW_OP_GNU_push_tls_address);
	if (!is_thread_local && (count > 1 || !entry.addr)) /* the linker discarded what is at 0 */
		return;

	uint64_t size = dwarf_entry_type(die, &type, &named) ? dwarf_entry_size(&type) : 0;
	if (entry.addr + size <= entry.addr)
		return;
	range_map_add(is_thread_local ? &index->thread_locals : &index->globals, entry.addr,
		      entry.addr + size, arrlenu(index->entries));
	arrput(index->entries, entry);
}

static uint64_t name_hash(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

static void add_class(struct dwarf_index *index, Dwarf_Die *die)
{
	const char *name = dwarf_hasattr(die, DW_AT_byte_size) ? dwarf_diename(die) : NULL;

	if (!name)
		return;

	uint32_t *newest = idmap_slot(&index->class_by_name_hash, name_hash(name));
	arrput(index->entries, ((struct indexed_entry){ .die = *die, .older = *newest }));
	*newest = arrlenu(index->entries) - 1;
}

static void read_unit(struct dwarf_index *index, Dwarf_Die unit)
{
	struct dwarf_walk walk = { .path = { unit } };
	bool descend = true, has_classes = !is_in_c(&unit);

	for (Dwarf_Die *die; (die = dwarf_walk_next(&walk, descend));) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_variable)
			add_variable(index, die);
		else if (has_classes && (tag == DW_TAG_class_type || tag == DW_TAG_structure_type))
			add_class(index, die);
		descend = tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
			  tag == DW_TAG_lexical_block;
	}
}

/* Returns false once there is nothing more to read. */
static bool read_further(struct dwarf_index *index)
{
	if (!arrlenu(index->waiting_units)) {
		Dwarf_Die unit;

		if (index->has_all_units)
			return false;
		index->has_all_units = true;
		for (Dwarf_CU *cu = NULL;
		     dwarf_get_units(index->dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;)
			if (unit.cu)
				dwarf_index_prefer_unit(index, &unit);
	}
	while (arrlenu(index->waiting_units))
		read_unit(index, arrpop(index->waiting_units));
	return true;
}

uint32_t dwarf_index_variable(struct dwarf_index *index, enum space space, uint64_t addr)
{
	struct range_map *map = space == SPACE_BLOCK ? &index->thread_locals : &index->globals;
	uint32_t found;

	while ((found = range_map_find(map, addr)) == NO_ID && read_further(index))
		continue;
	return found;
}

static bool find_namesake(struct dwarf_index *index, const char *name, const char *full_name,
			  Dwarf_Die *out)
{
	uint32_t id = idmap_get(&index->class_by_name_hash, name_hash(name));

	for (int tries = 0; id != NO_ID && tries < MAX_NAMESAKES; tries++) {
		*out = index->entries[id].die;
		id = index->entries[id].older;

		AUTO_FREE char *other = dwarf_namer_function(&index->namer, out, true);
		if (other && strcmp(other, full_name) == 0)
			return true;
	}
	return false;
}

bool dwarf_index_definition(struct dwarf_index *index, Dwarf_Die *declaration, Dwarf_Die *out)
{
	const char *name = dwarf_diename(declaration);

	if (!name || is_in_c(declaration))
		return false;

	AUTO_FREE char *full_name = dwarf_namer_function(&index->namer, declaration, true);
	while (!find_namesake(index, name, full_name, out))
		if (!read_further(index))
			return false;
	return true;
}

/* Without its folder, which each unit may spell differently. dwarf_decl_file() refuses file 0. */
static char *declared_at(Dwarf_Die *die)
{
	Dwarf_Attribute file;
	Dwarf_Files *files;
	Dwarf_Word number;
	Dwarf_Die unit;
	int line;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &file), &number) < 0 ||
	    dwarf_decl_line(die, &line) < 0 ||
	    !dwarf_cu_die(file.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) < 0)
		return NULL;

	const char *path = dwarf_filesrc(files, number, NULL, NULL);
	return path ? xasprintf("%s:%d", basename(path), line) : NULL;
}

struct description dwarf_index_describe(struct dwarf_index *index, Dwarf_Die *die)
{
	return (struct description){ dwarf_namer_function(&index->namer, die, !is_in_c(die)),
				     declared_at(die) };
}
