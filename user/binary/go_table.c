#include "binary/go_table.h"

#include "base/array.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
	INLINE_INDEX_TABLE = 2, /* among a function's value tables */
	INLINE_TREE_DATA = 3,	/* among its data */
	/* Words of the runtime's moduledata. */
	MODULE_TEXT = 22,
	MODULE_DATA_1_18 = 38,
	MODULE_DATA_1_20 = 40,
};

/* The runtime's _func. Tables are offsets in `values`, and 0 if absent. */
struct record {
	struct go_function function;
	uint32_t file_table, line_table, inline_table;
	uint32_t unit;
	uint32_t inline_tree; /* offset in function_data */
};

struct value_step {
	uint64_t end;
	int32_t value;
};

/* A table of values can be read only from its start, so what has been read of it is kept. */
struct value_list {
	struct value_step *steps; /* growable array */
	struct go_values rest;
	bool has_ended;
};

/* The function that was last asked for lines. Saving its code asks at every instruction. */
struct open_function {
	struct record record; /* of size 0 if there is none */
	struct value_list files, lines, calls;
};

struct go_table {
	const struct elf_layout *layout;
	bool is_1_18;	 /* the layout of 1.18 and 1.19 */
	uint8_t quantum; /* the unit of code addresses */
	size_t function_count;
	uint64_t text_addr;
	struct elf_extent names, units, files, values, functions;
	struct elf_extent function_data; /* holds the trees of inlined calls; may be empty */
	struct open_function open;
};

static uint32_t u32_at(struct elf_extent extent, uint64_t offset, uint32_t otherwise)
{
	struct reader in = elf_extent_reader(extent, offset);
	uint32_t value = reader_u32(&in);

	return in.failed ? otherwise : value;
}

static const char *string_at(struct elf_extent extent, uint32_t offset)
{
	struct reader in = elf_extent_reader(extent, offset);

	return reader_string(&in);
}

static struct elf_extent extent_from(struct elf_extent extent, uint64_t offset)
{
	if (offset >= extent.size)
		return (struct elf_extent){ 0 };
	return (struct elf_extent){ extent.bytes + offset, extent.size - offset,
				    extent.addr + offset };
}

static bool read_header(struct go_table *table, struct elf_extent header)
{
	struct reader in = elf_extent_reader(header, 0);
	unsigned word_size = table->layout->word_size;
	uint32_t magic = reader_u32(&in);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || reader_u16(&in))
		return false;
	table->is_1_18 = magic == MAGIC_1_18;
	table->quantum = reader_u8(&in);
	if (!table->quantum || reader_u8(&in) != word_size)
		return false;
	table->function_count = reader_uint(&in, word_size);
	reader_uint(&in, word_size); /* the number of files */
	table->text_addr = reader_uint(&in, word_size);
	table->names = extent_from(header, reader_uint(&in, word_size));
	table->units = extent_from(header, reader_uint(&in, word_size));
	table->files = extent_from(header, reader_uint(&in, word_size));
	table->values = extent_from(header, reader_uint(&in, word_size));
	table->functions = extent_from(header, reader_uint(&in, word_size));
	return !in.failed && table->function_count && table->names.addr > header.addr &&
	       table->functions.addr > table->values.addr &&
	       table->function_count < table->functions.size / 8;
}

static bool has_go_note(const struct elf_layout *layout)
{
	/* Of a build id: the type, then the owner. */
	static const char note[] = "\4\0\0\0Go\0";

	array_for_each(segment, layout->segments)
		if (segment->p_type == PT_NOTE &&
		    memmem(layout->file + segment->p_offset, segment->p_filesz, note, sizeof(note)))
			return true;
	return false;
}

/* Returns the header's address, or 0. */
static uint64_t find_header(struct go_table *table)
{
	const struct elf_layout *layout = table->layout;
	struct elf_extent section = elf_layout_section(layout->elf, ".gopclntab");

	if (read_header(table, section))
		return section.addr;
	if (!elf_layout_section(layout->elf, ".go.buildinfo").bytes && !has_go_note(layout))
		return 0;

	/* In a position-independent program it is part of some other section, late in the file. */
	for (size_t i = arrlenu(layout->segments); i-- > 0;) {
		struct elf_extent data = elf_layout_contents(layout, &layout->segments[i]);

		if (layout->segments[i].p_type != PT_LOAD)
			continue;
		for (uint64_t at = -data.addr % 4; at < data.size; at += 4)
			if ((u32_at(data, at, 0) | 1) == MAGIC_1_20 &&
			    read_header(table, extent_from(data, at)))
				return data.addr + at;
	}
	return 0;
}

/* Some linkers leave a pointer 0 in the file, and give its value only in a relocation. */
static struct reader relocations(const struct elf_layout *layout)
{
	return elf_extent_reader(elf_layout_section(layout->elf, ".rela.dyn"), 0);
}

static bool next_relocation(struct reader *in, Elf64_Rela *out)
{
	const void *bytes = reader_bytes(in, sizeof(*out));

	return bytes && memcpy(out, bytes, sizeof(*out));
}

static uint64_t pointer_at(const struct elf_layout *layout, uint64_t addr)
{
	struct reader in = elf_extent_reader(elf_layout_at(layout, addr, 0), 0);
	uint64_t value = reader_uint(&in, layout->word_size);
	Elf64_Rela relocation;

	for (in = relocations(layout); !value && next_relocation(&in, &relocation);)
		if (relocation.r_offset == addr)
			value = relocation.r_addend;
	return value;
}

/* The moduledata starts with pointers to the header and to the names. Returns its address, or 0. */
static uint64_t find_module(const struct go_table *table, uint64_t header_addr)
{
	const struct elf_layout *layout = table->layout;
	size_t word_size = layout->word_size;
	struct reader in = relocations(layout);
	uint8_t wanted[2 * sizeof(uint64_t)];
	Elf64_Rela first, second;

	while (next_relocation(&in, &first)) {
		struct reader ahead = in;

		if ((uint64_t)first.r_addend == header_addr && next_relocation(&ahead, &second) &&
		    (uint64_t)second.r_addend == table->names.addr)
			return first.r_offset;
	}
	memcpy(wanted, &header_addr, word_size);
	memcpy(wanted + word_size, &table->names.addr, word_size);
	array_for_each(segment, layout->segments) {
		struct elf_extent data = elf_layout_contents(layout, segment);
		const uint8_t *found =
			segment->p_type == PT_LOAD && segment->p_flags & PF_W
				? memmem(data.bytes, data.size, wanted, 2 * word_size)
				: NULL;

		if (found)
			return data.addr + (found - data.bytes);
	}
	return 0;
}

struct go_table *go_table_open(const struct elf_layout *layout)
{
	AUTO(go_table) *table = NEW(struct go_table);

	table->layout = layout;

	uint64_t header_addr = find_header(table);
	uint64_t module_addr = header_addr ? find_module(table, header_addr) : 0;

	if (module_addr) {
		uint64_t word_size = layout->word_size;
		uint64_t data_word = table->is_1_18 ? MODULE_DATA_1_18 : MODULE_DATA_1_20;
		uint64_t data_addr = pointer_at(layout, module_addr + data_word * word_size);

		table->text_addr = pointer_at(layout, module_addr + MODULE_TEXT * word_size);
		table->function_data = elf_layout_at(layout, data_addr, 0);
	}
	return header_addr && table->text_addr ? TAKE(table) : NULL;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	arrfree(table->open.files.steps);
	arrfree(table->open.lines.steps);
	arrfree(table->open.calls.steps);
	free(table);
}

static struct go_values values_of(const struct go_table *table, uint32_t offset, uint64_t start)
{
	return (struct go_values){
		.in = offset ? elf_extent_reader(table->values, offset) : reader_of(NULL, 0),
		.end = start,
		.value = -1,
		.quantum = table->quantum,
	};
}

/* Each step is a change of value, in zigzag form, and a length. */
bool go_values_next(struct go_values *values)
{
	uint32_t change = reader_uleb(&values->in);

	if (!change && values->has_begun)
		return false;
	values->has_begun = true;
	values->value = (int32_t)(values->value + (change >> 1 ^ -(change & 1)));
	values->start = values->end;
	values->end += (uint64_t)(uint32_t)reader_uleb(&values->in) * values->quantum;
	return !values->in.failed && values->end > values->start;
}

static void restart_list(struct value_list *list, struct go_values values)
{
	arrclear(list->steps);
	list->rest = values;
	list->has_ended = false;
}

/* Negative if there is none. */
static int32_t value_at(struct value_list *list, uint64_t addr)
{
	while (!list->has_ended && addr >= list->rest.end) {
		list->has_ended = !go_values_next(&list->rest);
		if (!list->has_ended)
			arrput(list->steps,
			       ((struct value_step){ list->rest.end, list->rest.value }));
	}

	size_t count = arrlenu(list->steps), passed = bisect(i, count, list->steps[i].end <= addr);
	return passed < count ? list->steps[passed].value : -1;
}

/* The list of functions holds the offsets of each one's code and record, then the code's end. */
uint64_t go_table_start(const struct go_table *table, size_t index)
{
	return table->text_addr + u32_at(table->functions, index * 8, 0);
}

static uint32_t take_u32_of(struct reader *in, uint32_t count, uint32_t index, uint32_t otherwise)
{
	struct elf_extent list = { reader_array(in, count, 4), count * (size_t)4, 0 };

	return u32_at(list, index * (size_t)4, otherwise);
}

static bool read_record(const struct go_table *table, size_t index, struct record *out)
{
	uint32_t offset = u32_at(table->functions, index * 8 + 4, UINT32_MAX);
	struct reader in = elf_extent_reader(table->functions, offset);
	uint64_t start = go_table_start(table, index), end = go_table_start(table, index + 1);

	reader_bytes(&in, 4); /* the start again */
	out->function.symbol =
		(struct symbol){ string_at(table->names, reader_u32(&in)), start, end - start };
	reader_u64(&in); /* the size of the arguments, and where deferred calls return */
	out->function.frame_sizes = values_of(table, reader_u32(&in), start);
	out->file_table = reader_u32(&in);
	out->line_table = reader_u32(&in);

	uint32_t table_count = reader_u32(&in);

	out->unit = reader_u32(&in);
	reader_bytes(&in, table->is_1_18 ? 1 : 5); /* the first line, since 1.20, and an id */
	out->function.flags = reader_u8(&in);
	reader_bytes(&in, 1);

	uint8_t data_count = reader_u8(&in);

	out->inline_table = take_u32_of(&in, table_count, INLINE_INDEX_TABLE, 0);
	out->inline_tree = take_u32_of(&in, data_count, INLINE_TREE_DATA, UINT32_MAX);
	return !in.failed && start < end && out->function.symbol.name;
}

static bool find_record(const struct go_table *table, uint64_t addr, struct record *out)
{
	size_t begun = bisect(i, table->function_count, go_table_start(table, i) <= addr);

	return read_record(table, begun ? begun - 1 : 0, out) &&
	       addr - out->function.symbol.start < out->function.symbol.size;
}

size_t go_table_count(const struct go_table *table)
{
	return table->function_count;
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *out)
{
	struct record record;
	bool is_valid = read_record(table, index, &record);

	*out = record.function;
	return is_valid;
}

bool go_table_symbol(const struct go_table *table, uint64_t addr, struct symbol *out)
{
	struct record record;

	if (!find_record(table, addr, &record))
		return false;
	*out = record.function.symbol;
	return true;
}

static bool open_function_at(struct go_table *table, uint64_t addr)
{
	struct open_function *open = &table->open;
	const struct symbol *symbol = &open->record.function.symbol;
	struct record record;

	if (addr - symbol->start < symbol->size)
		return true;
	if (!find_record(table, addr, &record))
		return false;
	open->record = record;
	restart_list(&open->files, values_of(table, record.file_table, symbol->start));
	restart_list(&open->lines, values_of(table, record.line_table, symbol->start));
	restart_list(&open->calls, values_of(table, record.inline_table, symbol->start));
	return true;
}

static struct source_frame position_at(struct go_table *table, uint64_t addr)
{
	const struct record *record = &table->open.record;
	int32_t file = value_at(&table->open.files, addr);
	int32_t line = value_at(&table->open.lines, addr);

	if (file < 0 || line < 0)
		return (struct source_frame){ 0 };

	uint32_t offset = u32_at(table->units, ((uint64_t)record->unit + file) * 4, UINT32_MAX);

	return (struct source_frame){ .file = string_at(table->files, offset), .line = line };
}

/* Names an inlined call, and moves `addr` to an instruction that has the call's position. */
static const char *leave_inlined_call(const struct go_table *table, const struct record *record,
				      uint64_t index, uint64_t *addr)
{
	uint64_t at = record->inline_tree + (table->is_1_18 ? index * 20 + 12 : index * 16 + 4);
	uint32_t name = u32_at(table->function_data, at, UINT32_MAX);
	uint32_t call_offset = u32_at(table->function_data, at + 4, UINT32_MAX);

	/* The tree is found through the runtime's private layout, so check that it makes sense. */
	if (call_offset >= record->function.symbol.size || name >= table->names.size ||
	    (name && table->names.bytes[name - 1]))
		return NULL;
	*addr = record->function.symbol.start + call_offset;
	return string_at(table->names, name);
}

size_t go_table_source(struct go_table *table, uint64_t addr,
		       struct source_frame frames[MAX_INLINE_DEPTH])
{
	if (!open_function_at(table, addr))
		return 0;
	for (size_t depth = 0; depth < MAX_INLINE_DEPTH; depth++) {
		int32_t call = value_at(&table->open.calls, addr);

		frames[depth] = position_at(table, addr);
		if (call < 0)
			return depth || frames[0].file ? depth + 1 : 0;
		frames[depth].function =
			leave_inlined_call(table, &table->open.record, call, &addr);
		if (!frames[depth].function)
			break;
	}
	return 0;
}
