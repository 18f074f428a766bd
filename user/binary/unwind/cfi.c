#include "binary/unwind/cfi.h"

#include <dwarf.h>

#include "base/radix_sort.h"
#include "binary/unwind/cfi_program.h"

enum {
	ENCODING_FORMAT = 0x0f,
	/* The only form of search table that linkers write: pairs of offsets from the header. */
	TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4,
};

enum cfi_format {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
};

/* An entry of either kind, after its length and id. */
struct cfi_entry {
	struct reader body;
	bool is_common;
	uint64_t common_offset; /* of an FDE's CIE */
};

/* A CIE: what the FDEs that refer to it have in common. */
struct common_entry {
	struct cfi_prologue prologue;
	uint8_t address_encoding;
	uint8_t address_size;
	bool has_augmentation_data;
	bool is_valid;
};

/* An FDE: one function. */
struct function_entry {
	struct address_range range;
	const struct cfi_prologue *prologue; /* valid until the next entry is read */
	struct reader program;
};

/* Where a function's FDE is. */
struct cfi_index_row {
	uint64_t start;
	uint64_t entry_offset;
};

struct cfi_source {
	const struct unwind_builder *builder;
	struct elf_extent section;
	enum cfi_format format;

	/* The functions are listed by the linker's table if there is one, and else by `index`. */
	const uint8_t *linker_table;
	uint64_t header_addr;
	struct cfi_index_row *index; /* growable array */

	struct common_entry *commons; /* growable array of those that have been needed */
	struct idmap common_by_offset;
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

/* Moves `in`, which reads the section, past one entry. False if that is empty or cut short. */
static bool read_entry(const struct cfi_source *cfi, struct reader *in, struct cfi_entry *out)
{
	bool is_eh_frame = cfi->format == CFI_EH_FRAME;
	uint64_t length = reader_u32(in);
	bool is_long = length == UINT32_MAX;

	if (is_long)
		length = reader_u64(in);

	uint64_t id_offset = in->at - cfi->section.bytes;
	struct reader body = reader_part(in, length);
	bool has_long_id = is_long && !is_eh_frame;
	uint64_t id = has_long_id ? reader_u64(&body) : reader_u32(&body);
	uint64_t debug_common_id = has_long_id ? UINT64_MAX : UINT32_MAX;

	*out = (struct cfi_entry){ body, id == (is_eh_frame ? 0 : debug_common_id),
				   is_eh_frame ? id_offset - id : id };
	return !body.failed;
}

static bool read_entry_at(const struct cfi_source *cfi, uint64_t offset, struct cfi_entry *out)
{
	struct reader in = elf_extent_reader(cfi->section, offset);

	return read_entry(cfi, &in, out);
}

static bool read_common_entry(const struct cfi_source *cfi, uint64_t offset,
			      struct common_entry *common)
{
	struct cfi_entry entry;

	if (!read_entry_at(cfi, offset, &entry) || !entry.is_common)
		return false;

	struct reader *in = &entry.body;
	uint8_t version = reader_u8(in);
	const char *augmentation = reader_string(in);

	common->prologue.arch = cfi->builder->arch;
	common->address_size = cfi->builder->layout->word_size;
	if (version != 1 && version != 3 && version != 4)
		return false;
	/* Version 4 states the sizes of an address and of a segment selector. */
	if (version == 4 && (reader_u8(in) != common->address_size || reader_u8(in)))
		return false;
	common->prologue.code_alignment = reader_uleb(in);
	common->prologue.data_alignment = reader_sleb(in);
	common->prologue.return_column = version == 1 ? reader_u8(in) : reader_uleb(in);
	return !in->failed && read_augmentation(in, augmentation, common) &&
	       cfi_run_prologue(&common->prologue, *in);
}

static const struct common_entry *common_entry_at(struct cfi_source *cfi, uint64_t offset)
{
	uint32_t *index = idmap_slot(&cfi->common_by_offset, offset);

	if (*index == NO_ID) {
		struct common_entry common = { 0 };

		common.is_valid = read_common_entry(cfi, offset, &common);
		*index = arrlenu(cfi->commons);
		arrput(cfi->commons, common);
	}
	return &cfi->commons[*index];
}

static bool read_function_entry(struct cfi_source *cfi, struct cfi_entry entry,
				struct function_entry *out)
{
	if (entry.is_common)
		return false;

	const struct common_entry *common = common_entry_at(cfi, entry.common_offset);
	struct reader *in = &entry.body;
	uint8_t encoding = common->address_encoding;

	if (!common->is_valid)
		return false;

	uint64_t start = read_address(in, &cfi->section, encoding, common->address_size);
	uint64_t size = read_encoded_value(in, encoding, common->address_size);

	if (common->has_augmentation_data)
		reader_bytes(in, reader_uleb(in));
	*out = (struct function_entry){ { start, start + size }, &common->prologue, *in };
	/* A linker leaves the entry of a discarded function in .debug_frame, at address 0. */
	return !in->failed && start && unwind_builder_accepts(cfi->builder, start, size);
}

static struct cfi_index_row index_row(const struct cfi_source *cfi, size_t index)
{
	int32_t offsets[2];

	if (!cfi->linker_table)
		return cfi->index[index];
	memcpy(offsets, cfi->linker_table + index * sizeof(offsets), sizeof(offsets));
	return (struct cfi_index_row){ cfi->header_addr + offsets[0],
				       cfi->header_addr + offsets[1] - cfi->section.addr };
}

static bool read_listed_entry(struct cfi_source *cfi, size_t index, struct function_entry *out)
{
	struct cfi_index_row row = index_row(cfi, index);
	struct cfi_entry entry;

	return read_entry_at(cfi, row.entry_offset, &entry) &&
	       read_function_entry(cfi, entry, out) && out->range.start == row.start;
}

static uint64_t start_of(const void *self, size_t index)
{
	return index_row(self, index).start;
}

static bool bounds_of(void *self, size_t index, struct address_range *out)
{
	struct function_entry function;

	if (!read_listed_entry(self, index, &function))
		return false;
	*out = function.range;
	return true;
}

static void add_rows_of(void *self, size_t index, struct unwind_builder *builder)
{
	struct function_entry function;

	if (read_listed_entry(self, index, &function))
		cfi_run_function(builder, function.prologue, function.program, function.range.start,
				 function.range.end);
}

static void release(void *self)
{
	struct cfi_source *cfi = self;

	arrfree(cfi->index);
	arrfree(cfi->commons);
	idmap_clear(&cfi->common_by_offset);
	free(cfi);
}

static struct cfi_source *source_new(const struct unwind_builder *builder,
				     struct elf_extent section, enum cfi_format format)
{
	struct cfi_source *cfi = NEW(struct cfi_source);

	*cfi = (struct cfi_source){ .builder = builder, .section = section, .format = format };
	return cfi;
}

static struct unwind_source source_of(struct cfi_source *cfi, size_t function_count)
{
	static const struct unwind_source_operations operations = { start_of, bounds_of,
								    add_rows_of, release };

	return (struct unwind_source){ &operations, cfi, function_count };
}

/* One pass over the section, which reads where each function starts and runs no instructions. */
static struct unwind_source index_section(const struct unwind_builder *builder,
					  struct elf_extent section, enum cfi_format format)
{
	if (!section.bytes)
		return (struct unwind_source){ 0 };

	struct cfi_source *cfi = source_new(builder, section, format);

	for (struct reader in = elf_extent_reader(section, 0); reader_left(&in);) {
		uint64_t offset = in.at - section.bytes;
		struct function_entry function;
		struct cfi_entry entry;

		if (read_entry(cfi, &in, &entry) && read_function_entry(cfi, entry, &function))
			arrput(cfi->index,
			       ((struct cfi_index_row){ function.range.start, offset }));
	}
	radix_sort(cfi->index, arrlenu(cfi->index), sizeof(*cfi->index));
	return source_of(cfi, arrlenu(cfi->index));
}

/* What .eh_frame_hdr says. */
struct eh_frame_header {
	uint64_t addr;
	uint64_t section_addr; /* 0 if not known */
	const uint8_t *table;  /* NULL if there is none */
	size_t function_count;
};

static struct eh_frame_header read_eh_frame_header(const struct elf_layout *layout)
{
	struct elf_extent bytes = elf_layout_segment(layout, PT_GNU_EH_FRAME);
	struct eh_frame_header header = { .addr = bytes.addr };
	struct reader in = elf_extent_reader(bytes, 0);
	uint8_t version = reader_u8(&in), address_encoding = reader_u8(&in);
	uint8_t count_encoding = reader_u8(&in), table_encoding = reader_u8(&in);
	uint64_t section_addr = read_address(&in, &bytes, address_encoding, layout->word_size);

	if (in.failed || version != 1)
		return header;
	header.section_addr = section_addr;
	header.function_count = read_address(&in, &bytes, count_encoding, layout->word_size);
	if (table_encoding == TABLE_ENCODING && header.function_count && !in.failed)
		header.table = reader_array(&in, header.function_count, 2 * sizeof(int32_t));
	return header;
}

/* Without a section header, the size of .eh_frame is not recorded, but an empty entry ends it. */
static struct elf_extent up_to_empty_entry(struct elf_extent section)
{
	struct reader in = elf_extent_reader(section, 0);

	for (uint32_t length; (length = reader_u32(&in));)
		reader_bytes(&in, length);
	section.size -= reader_left(&in);
	return section;
}

struct unwind_source cfi_open_eh_frame(const struct unwind_builder *builder)
{
	const struct elf_layout *layout = builder->layout;
	struct eh_frame_header header = read_eh_frame_header(layout);
	struct elf_extent section = elf_layout_section(layout->elf, ".eh_frame");

	if (!section.bytes && header.section_addr) {
		section = elf_layout_at(layout, header.section_addr, 0);
		if (!header.table)
			section = up_to_empty_entry(section);
	}
	if (!section.bytes || !header.table || header.section_addr != section.addr)
		return index_section(builder, section, CFI_EH_FRAME);

	struct cfi_source *cfi = source_new(builder, section, CFI_EH_FRAME);

	cfi->linker_table = header.table;
	cfi->header_addr = header.addr;
	return source_of(cfi, header.function_count);
}

struct unwind_source cfi_open_debug_frame(const struct unwind_builder *builder, Elf *elf)
{
	struct elf_extent section = elf_layout_section(elf, ".debug_frame");

	if (!section.bytes)
		section = elf_layout_section(elf, ".zdebug_frame");
	return index_section(builder, section, CFI_DEBUG_FRAME);
}
