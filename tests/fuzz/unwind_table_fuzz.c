/* Any ELF file compiles into well-formed tables or none, and its Go table can be searched. */
#include <assert.h>

#include "base/array.h"
#include "binary/go_table.h"
#include "binary/unwind/unwind_compiler.h"

static void check_rows(const struct unwind_table *table)
{
	assert(arrlast(table->rows).rule == 0 && arrlast(table->rows).offset <= UNWIND_PIECE_BYTES);
	array_for_each(row, table->rows) {
		assert(row == table->rows || row[-1].offset < row->offset);
		assert(row->rule < arrlenu(table->rules));
		assert(unwind_table_find(table, table->base + row->offset) ==
		       &table->rules[row->rule]);
	}
	array_for_each(rule, table->rules)
		assert(rule->cfa_reg < REG_SLOTS);
}

static void search_go_table(struct go_table *table)
{
	struct source_frame frames[MAX_INLINE_DEPTH];
	struct go_function function;

	for (size_t i = 0; i < go_table_count(table); i++) {
		if (!go_table_function(table, i, &function))
			continue;

		uint64_t addr = function.symbol.start + function.symbol.size / 2;
		size_t depth = go_table_source(table, addr, frames);

		assert(!depth || !frames[depth - 1].function);
	}
}

/* Segments may lie gigabytes apart, so this visits only the pieces that hold some of one. */
static void compile_segment(struct unwind_compiler *compiler, const GElf_Phdr *segment)
{
	for (uint64_t offset = 0; offset < segment->p_filesz; offset += UNWIND_PIECE_BYTES / 2) {
		uint64_t addr = segment->p_vaddr + offset;
		AUTO(unwind_table) *table = unwind_compiler_piece(compiler, addr);
		struct address_range function;

		if (table)
			check_rows(table);
		if (unwind_compiler_function(compiler, addr, &function))
			assert(address_range_holds(function, addr));
	}
}

static void read_file(Elf *elf)
{
	AUTO_ELF_LAYOUT struct elf_layout layout;

	if (!elf_layout_read(elf, &layout))
		return;

	AUTO(go_table) *go_table = go_table_open(&layout);
	AUTO(unwind_compiler) *compiler = unwind_compiler_new(&layout, go_table, NULL);

	array_for_each(segment, layout.segments)
		if (compiler && segment->p_flags & PF_X)
			compile_segment(compiler, segment);
	if (go_table)
		search_go_table(go_table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *bytes = memory_copy(data, size);

	elf_version(EV_CURRENT);

	Elf *elf = elf_memory(bytes, size);

	read_file(elf);
	elf_end(elf);
	return 0;
}
