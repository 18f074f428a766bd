/* Any ELF file compiles into a well-formed table or none, and its Go table can be searched. */
#include <assert.h>

#include "base/array.h"
#include "binary/go_table.h"
#include "binary/unwind/unwind_table.h"

static void check_rows(const struct unwind_table *table)
{
	assert(arrlast(table->rows).rule == 0);
	array_for_each(row, table->rows) {
		assert(row == table->rows || row[-1].offset < row->offset);
		assert(row->rule < arrlenu(table->rules));
		assert(unwind_table_find(table, table->base + row->offset) ==
		       &table->rules[row->rule]);
	}
	array_for_each(rule, table->rules)
		assert(rule->cfa_reg < CPU_REG_COUNT);
}

static void search_go_table(const struct go_table *table)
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *bytes = memory_copy(data, size);

	elf_version(EV_CURRENT);

	Elf *elf = elf_memory(bytes, size);
	AUTO(unwind_table) *table = unwind_table_compile(elf, NULL);
	AUTO(go_table) *go_table = go_table_open(elf);

	if (table)
		check_rows(table);
	if (go_table)
		search_go_table(go_table);
	elf_end(elf);
	return 0;
}
