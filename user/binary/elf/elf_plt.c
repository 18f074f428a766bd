#include "binary/elf/elf_plt.h"

#include "base/array.h"
#include "base/idmap.h"
#include "base/radix_sort.h"
#include "base/text.h"

/* What a relocation puts in a slot. */
struct slot_target {
	const char *name;  /* NULL for an ifunc */
	uint64_t resolver; /* of an ifunc */
};

/* Its arrays are growable ones. */
struct elf_plt {
	const struct elf_file *file;
	const struct arch *arch;
	struct code_span *sections;
	struct plt_stub *stubs; /* sorted */
	bool is_decoded;

	struct elf_section *unread_relocations;
	struct slot_target *targets;
	struct idmap target_by_slot;
};

static bool is_stub_section(const struct elf_section *section)
{
	return section->bytes &&
	       (text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0);
}

struct elf_plt *elf_plt_new(const struct elf_file *file)
{
	struct elf_plt plt = { .file = file, .arch = arch_for(file->layout.header.e_machine) };

	for (struct elf_section section = { 0 };
	     plt.arch && elf_file_next_section(file, &section);) {
		const GElf_Shdr *header = &section.header;

		if (is_stub_section(&section))
			arrput(plt.sections, ((struct code_span){ section.bytes, header->sh_size,
								  header->sh_addr }));
		else if ((header->sh_type == SHT_RELA || header->sh_type == SHT_REL) &&
			 header->sh_flags & SHF_ALLOC)
			arrput(plt.unread_relocations, section);
	}
	if (plt.sections)
		return memory_copy(&plt, sizeof(plt));
	arrfree(plt.unread_relocations);
	return NULL;
}

void elf_plt_free(struct elf_plt *plt)
{
	if (!plt)
		return;
	arrfree(plt->sections);
	arrfree(plt->stubs);
	arrfree(plt->unread_relocations);
	arrfree(plt->targets);
	idmap_clear(&plt->target_by_slot);
	free(plt);
}

bool elf_plt_holds(const struct elf_plt *plt, uint64_t addr)
{
	if (plt)
		array_for_each(section, plt->sections)
			if (addr - section->addr < section->size)
				return true;
	return false;
}

/* A relocation without an addend keeps it in the slot. */
static bool read_relocation(const struct elf_plt *plt, Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;

	struct elf_extent slot = elf_layout_at(&plt->file->layout, plain.r_offset, 0);
	struct reader in = elf_extent_reader(slot, 0);

	*out = (GElf_Rela){ plain.r_offset, plain.r_info, reader_u32(&in) };
	return true;
}

/* Most relocations merely add the load address. Linkers put those first, and count them. */
static int leading_relative_count(const struct elf_layout *layout, const GElf_Shdr *header)
{
	bool has_addends = header->sh_type == SHT_RELA;

	if (elf_layout_dynamic_value(layout, has_addends ? DT_RELA : DT_REL) != header->sh_addr)
		return 0;
	return (int)MIN(elf_layout_dynamic_value(layout, has_addends ? DT_RELACOUNT : DT_RELCOUNT),
			INT32_MAX);
}

static void read_targets(struct elf_plt *plt, const struct elf_section *relocations)
{
	const struct elf_file *file = plt->file;
	const struct arch_linking *linking = plt->arch->linking;
	Elf_Data *data = elf_getdata(relocations->handle, NULL);
	struct elf_section symbols, strings;
	GElf_Rela relocation;

	if (!data || !elf_file_section_at(file, relocations->header.sh_link, &symbols) ||
	    !elf_file_section_at(file, symbols.header.sh_link, &strings))
		return;

	Elf_Data *symbol_data = elf_getdata(symbols.handle, NULL);
	for (int i = leading_relative_count(&file->layout, &relocations->header);
	     read_relocation(plt, data, i, &relocation); i++) {
		uint32_t type = GELF_R_TYPE(relocation.r_info);
		struct slot_target target = { 0 };
		GElf_Sym symbol;

		if (type == linking->indirect_slot)
			target.resolver = relocation.r_addend;
		else if ((type == linking->function_slot || type == linking->data_slot) &&
			 gelf_getsym(symbol_data, (int)GELF_R_SYM(relocation.r_info), &symbol))
			target.name = elf_section_string(&strings, symbol.st_name);
		if (target.name || target.resolver) {
			*idmap_slot(&plt->target_by_slot, relocation.r_offset) =
				arrlenu(plt->targets);
			arrput(plt->targets, target);
		}
	}
	elf_section_release(relocations);
	elf_section_release(&symbols);
}

/* The PLT's own relocations come last in a file, and are the fewest. */
static const struct slot_target *target_of(struct elf_plt *plt, uint64_t slot_addr)
{
	uint32_t index;

	while ((index = idmap_get(&plt->target_by_slot, slot_addr)) == NO_ID) {
		if (!arrlenu(plt->unread_relocations))
			return NULL;

		struct elf_section relocations = arrpop(plt->unread_relocations);
		read_targets(plt, &relocations);
	}
	return &plt->targets[index];
}

/* `got_name` is the section that the architecture's register, if any, is taken to point to. */
static struct plt_stub *decode_stubs(const struct elf_plt *plt, const char *got_name)
{
	struct plt_stub *stubs = NULL;
	struct elf_section got;
	uint64_t got_addr =
		elf_file_find_section(plt->file, got_name, &got) ? got.header.sh_addr : 0;

	array_for_each(section, plt->sections)
		plt->arch->linking->find_stubs(plt->arch, *section, got_addr, &stubs);
	radix_sort(stubs, arrlenu(stubs), sizeof(*stubs));
	return stubs;
}

static size_t count_explained(struct elf_plt *plt, const struct plt_stub *stubs)
{
	size_t count = 0;

	array_for_each(stub, stubs)
		count += target_of(plt, stub->slot_addr) != NULL;
	return count;
}

/* Linkers differ on where the register points; the right place explains more stubs. */
static struct plt_stub *find_stubs(struct elf_plt *plt)
{
	AUTO_ARRAY struct plt_stub *stubs = decode_stubs(plt, ".got.plt");

	if (!plt->arch->linking->has_got_register)
		return TAKE(stubs);

	AUTO_ARRAY struct plt_stub *others = decode_stubs(plt, ".got");
	return count_explained(plt, others) > count_explained(plt, stubs) ? TAKE(others)
									  : TAKE(stubs);
}

static const char *ifunc_name(const struct symbol_table *functions, uint64_t resolver)
{
	const struct raw_symbol *symbol = symbol_table_find(functions, resolver);

	return symbol && symbol->start == resolver ? symbol->name : NULL;
}

bool elf_plt_find(struct elf_plt *plt, const struct symbol_table *functions, uint64_t addr,
		  struct raw_symbol *out)
{
	if (!plt->is_decoded)
		plt->stubs = find_stubs(plt);
	plt->is_decoded = true;

	size_t begun = bisect(i, arrlenu(plt->stubs), plt->stubs[i].start <= addr);
	const struct plt_stub *stub = begun ? &plt->stubs[begun - 1] : NULL;
	const struct slot_target *target =
		stub && addr - stub->start < stub->size ? target_of(plt, stub->slot_addr) : NULL;

	if (!target)
		return false;
	*out = (struct raw_symbol){ .start = stub->start,
				    .name = target->name ?: ifunc_name(functions, target->resolver),
				    .size = stub->size };
	return out->name;
}
