#include "binary/unwind/cfi.h"

#include <dwarf.h>

#include "base/idmap.h"
#include "binary/unwind/cfi_program.h"

enum {
	ENCODING_FORMAT = 0x0f,
};

/* A CIE: what the FDEs that refer to it have in common. */
struct common_entry {
	struct cfi_prologue prologue;
	uint8_t address_encoding;
	uint8_t address_size;
	bool has_augmentation_data;
};

/* An FDE: one function. */
struct function_entry {
	struct unwind_function range;
	uint32_t program_offset, program_size;
	uint32_t common; /* index */
};

struct cfi_parser {
	struct unwind_builder *builder;
	struct elf_extent section;
	enum cfi_format format;
	struct common_entry *commons; /* growable array */
	struct idmap common_by_offset;
	struct function_entry *functions; /* growable array */
};

static uint64_t read_encoded_value(struct reader *in, uint8_t encoding, unsigned address_size)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_sdata4:
		return (int32_t)reader_u32(in);
	case DW_EH_PE_udata4:
		return reader_u32(in);
	case DW_EH_PE_sdata2:
		return (int16_t)reader_u16(in);
	case DW_EH_PE_udata2:
		return reader_u16(in);
	case DW_EH_PE_sdata8:
	case DW_EH_PE_udata8:
		return reader_u64(in);
	case DW_EH_PE_sleb128:
		return reader_sleb(in);
	case DW_EH_PE_uleb128:
		return reader_uleb(in);
	case DW_EH_PE_absptr:
		return reader_uint(in, address_size);
	default:
		reader_fail(in);
		return 0;
	}
}

static uint64_t read_address(struct reader *in, const struct elf_extent *section, uint8_t encoding,
			     unsigned address_size)
{
	uint64_t here = section->addr + (in->at - section->bytes);
	uint64_t addr = read_encoded_value(in, encoding, address_size);

	if ((encoding & ~ENCODING_FORMAT) == DW_EH_PE_pcrel)
		addr += here;
	else if (encoding & ~ENCODING_FORMAT)
		reader_fail(in);
	return address_size == 4 ? (uint32_t)addr : addr;
}

static bool read_augmentation(struct reader *in, const char *letters, struct common_entry *common)
{
	if (*letters != 'z')
		return *letters == '\0';

	struct reader data = reader_part(in, reader_uleb(in));

	common->has_augmentation_data = true;
	while (*++letters) {
		if (*letters == 'R')
			common->address_encoding = reader_u8(&data);
		else if (*letters == 'S')
			common->prologue.is_signal_frame = true;
		else if (*letters == 'L')
			reader_bytes(&data, 1);
		else if (*letters == 'P')
			read_encoded_value(&data, reader_u8(&data), common->address_size);
		else
			return false;
	}
	return !data.failed;
}

static void read_common_entry(struct cfi_parser *parser, struct reader in, uint64_t offset)
{
	struct common_entry common = {
		.prologue.word_size = unwind_word_size(parser->builder),
		.address_size = parser->builder->layout->word_size,
	};
	uint8_t version = reader_u8(&in);
	const char *augmentation = reader_string(&in);

	if (version != 1 && version != 3 && version != 4)
		return;
	/* Version 4 states the sizes of an address and of a segment selector. */
	if (version == 4 && (reader_u8(&in) != common.address_size || reader_u8(&in)))
		return;
	common.prologue.code_alignment = reader_uleb(&in);
	common.prologue.data_alignment = reader_sleb(&in);
	common.prologue.return_column = version == 1 ? reader_u8(&in) : reader_uleb(&in);
	if (in.failed || !read_augmentation(&in, augmentation, &common) ||
	    !cfi_run_prologue(&common.prologue, in))
		return;
	*idmap_slot(&parser->common_by_offset, offset) = arrlenu(parser->commons);
	arrput(parser->commons, common);
}

static void read_function_entry(struct cfi_parser *parser, struct reader in, uint64_t common_offset)
{
	uint32_t index = idmap_get(&parser->common_by_offset, common_offset);

	if (index >= arrlenu(parser->commons))
		return;

	const struct unwind_table *table = parser->builder->table;
	const struct common_entry *common = &parser->commons[index];
	uint8_t encoding = common->address_encoding;
	uint64_t start = read_address(&in, &parser->section, encoding, common->address_size);
	uint64_t size = read_encoded_value(&in, encoding, common->address_size);

	if (common->has_augmentation_data)
		reader_bytes(&in, reader_uleb(&in));
	/* A linker leaves the entry of a discarded function in .debug_frame, at address 0. */
	if (in.failed || !start || !unwind_builder_accepts(parser->builder, start, size) ||
	    unwind_table_find(table, start)->kind != UNWIND_NO_RULE)
		return;

	struct function_entry function = {
		.range = { start - table->base, size },
		.program_offset = in.at - parser->section.bytes,
		.program_size = reader_left(&in),
		.common = index,
	};

	arrput(parser->functions, function);
}

static void read_entries(struct cfi_parser *parser)
{
	const uint8_t *first = parser->section.bytes;
	struct reader in = reader_of(first, MIN(parser->section.size, UINT32_MAX));
	bool is_eh_frame = parser->format == CFI_EH_FRAME;

	while (reader_left(&in)) {
		uint64_t offset = in.at - first, length = reader_u32(&in);
		bool is_long = length == UINT32_MAX;

		if (is_long)
			length = reader_u64(&in);

		uint64_t id_offset = in.at - first;
		struct reader entry = reader_part(&in, length);
		bool has_long_id = is_long && !is_eh_frame;
		uint64_t id = has_long_id ? reader_u64(&entry) : reader_u32(&entry);
		uint64_t debug_common_id = has_long_id ? UINT64_MAX : UINT32_MAX;

		if (entry.failed)
			continue;
		if (id == (is_eh_frame ? 0 : debug_common_id))
			read_common_entry(parser, entry, offset);
		else
			read_function_entry(parser, entry, is_eh_frame ? id_offset - id : id);
	}
}

void cfi_compile(struct unwind_builder *builder, struct elf_extent section, enum cfi_format format)
{
	struct cfi_parser parser = { .builder = builder, .section = section, .format = format };

	if (!section.bytes)
		return;
	read_entries(&parser);
	unwind_sort_by_offset(parser.functions, arrlenu(parser.functions),
			      sizeof(*parser.functions));
	array_for_each(function, parser.functions) {
		uint64_t start = builder->table->base + function->range.offset;

		unwind_builder_add_function(builder, start, function->range.size);
		cfi_run_function(
			builder, &parser.commons[function->common].prologue,
			reader_of(section.bytes + function->program_offset, function->program_size),
			start, start + function->range.size);
	}
	unwind_builder_merge(builder, LAYER_UNDER);
	arrfree(parser.commons);
	arrfree(parser.functions);
	idmap_clear(&parser.common_by_offset);
}

struct elf_extent cfi_find_eh_frame(const struct elf_layout *layout)
{
	struct elf_extent section = elf_layout_section(layout->elf, ".eh_frame");
	struct elf_extent header = elf_layout_segment(layout, PT_GNU_EH_FRAME);

	if (section.bytes || !header.bytes)
		return section;

	struct reader in = elf_extent_reader(header, 0);
	uint8_t version = reader_u8(&in), encoding = reader_u8(&in);

	reader_bytes(&in, 2); /* the encodings of the search table */

	uint64_t addr = read_address(&in, &header, encoding, layout->word_size);

	if (in.failed || version != 1)
		return section;

	/* Its size is not recorded, but an empty entry ends it. */
	section = elf_layout_at(layout, addr, 0);
	in = elf_extent_reader(section, 0);
	for (uint32_t length; (length = reader_u32(&in));)
		reader_bytes(&in, length);
	section.size -= reader_left(&in);
	return section;
}
