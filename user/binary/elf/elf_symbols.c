#include "binary/elf/elf_symbols.h"

#include <lzma.h>

#include "base/array.h"

enum {
	MAX_EMBEDDED_BYTES = 256 << 20,
	XZ_STEP_BYTES = 64 << 10
};

/* For each section, where it ends if it holds code, and else 0. A growable array. */
static uint64_t *code_ends(const struct elf_file *file)
{
	uint64_t *ends = NULL;

	arrput(ends, 0);
	for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
		const GElf_Shdr *header = &section.header;

		arrput(ends,
		       header->sh_flags & SHF_EXECINSTR ? header->sh_addr + header->sh_size : 0);
	}
	return ends;
}

static enum symbol_rank rank_of(const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return RANK_INDIRECT;
	if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE)
		return RANK_LABEL;
	return GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? RANK_LOCAL : RANK_EXPORTED;
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
	if (!name || !symbol->st_name)
		return false;
	switch (GELF_ST_TYPE(symbol->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
		return true;
	case STT_NOTYPE:
		/* Not ARM's mapping symbols, nor an assembler's own labels. */
		return name[0] != '$' && name[0] != '.';
	default:
		return false;
	}
}

static void add_section(struct symbol_table *table, const struct elf_file *file,
			const struct elf_section *section)
{
	AUTO_ARRAY uint64_t *ends = code_ends(file);
	Elf_Data *data = elf_getdata(section->handle, NULL);
	uint64_t thumb_bit = file->layout.header.e_machine == EM_ARM;
	struct elf_section strings;
	GElf_Sym symbol;

	if (!elf_file_section_at(file, section->header.sh_link, &strings))
		return;
	for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_section_string(&strings, symbol.st_name);
		uint64_t start = symbol.st_value & ~thumb_bit;

		if (symbol.st_shndx >= arrlenu(ends) || start >= ends[symbol.st_shndx] ||
		    !names_code(&symbol, name))
			continue;

		uint64_t size = symbol.st_size ?: ends[symbol.st_shndx] - start;
		struct raw_symbol entry = { start, name, MIN(size, UINT32_MAX), rank_of(&symbol),
					    !symbol.st_size };
		arrput(table->symbols, entry);
	}
}

bool elf_symbols_add(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
	size_t count_before = arrlenu(table->symbols);

	for (struct elf_section section = { 0 }; file && elf_file_next_section(file, &section);) {
		if (section.header.sh_type == type && section.bytes) {
			add_section(table, file, &section);
			break;
		}
	}
	return arrlenu(table->symbols) > count_before;
}

struct elf_file *elf_symbols_embedded_file(const struct elf_file *file)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	AUTO_ARRAY uint8_t *bytes = NULL;
	struct elf_section section;

	if (!elf_file_find_section(file, ".gnu_debugdata", &section))
		return NULL;

	lzma_ret status = lzma_stream_decoder(&stream, MAX_EMBEDDED_BYTES, 0);
	stream.next_in = section.bytes;
	stream.avail_in = section.header.sh_size;
	while (status == LZMA_OK && stream.total_out < MAX_EMBEDDED_BYTES) {
		if (!stream.avail_out) {
			stream.next_out = arraddnptr(bytes, XZ_STEP_BYTES);
			stream.avail_out = XZ_STEP_BYTES;
		}
		status = lzma_code(&stream, LZMA_FINISH);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? elf_file_from_bytes(bytes, stream.total_out) : NULL;
}
