#include "binary/unwind/unwind_table.h"

#include "binary/unwind/cfi.h"
#include "binary/unwind/unwind_go.h"
#include "binary/unwind/unwind_infer.h"
#include "binary/unwind/unwind_stubs.h"

static void compile_debug_frame(struct unwind_builder *builder, Elf *elf)
{
	cfi_compile(builder, elf_layout_section(elf, ".debug_frame"), CFI_DEBUG_FRAME);
	cfi_compile(builder, elf_layout_section(elf, ".zdebug_frame"), CFI_DEBUG_FRAME);
}

struct unwind_table *unwind_table_compile(Elf *elf, Elf *debug_elf)
{
	AUTO_ELF_LAYOUT struct elf_layout layout;
	struct unwind_builder builder;

	if (!elf_layout_read(elf, &layout) ||
	    (layout.header.e_machine != EM_X86_64 && layout.header.e_machine != EM_386))
		return NULL;
	unwind_builder_start(&builder, &layout);
	cfi_compile(&builder, cfi_find_eh_frame(&layout), CFI_EH_FRAME);
	/* Go's own table comes before its .debug_frame, which has no roots or stack switches. */
	unwind_go_compile(&builder);
	compile_debug_frame(&builder, elf);
	if (debug_elf)
		compile_debug_frame(&builder, debug_elf);
	unwind_stubs_compile(&builder);
	unwind_infer_compile(&builder);
	return unwind_builder_finish(&builder);
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	arrfree(table->rows);
	arrfree(table->rules);
	arrfree(table->functions);
	arrfree(table->buckets);
	free(table);
}

/* Searches records that start with their offset. It has no branch to mispredict. */
static inline size_t count_up_to(const void *records, size_t count, size_t size, uint64_t offset)
{
	const char *bytes = records;
	size_t low = 0;

	for (size_t left = count; left > 1; left -= left / 2)
		low += *(const uint32_t *)(bytes + (low + left / 2) * size) <= offset ? left / 2
										      : 0;
	return low + (count && *(const uint32_t *)(bytes + low * size) <= offset);
}

size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t offset)
{
	uint64_t bucket = offset >> table->bucket_shift;
	size_t first = 0, last = arrlenu(table->rows);

	if (bucket + 1 < arrlenu(table->buckets) && offset <= UINT32_MAX) {
		first = table->buckets[bucket];
		last = table->buckets[bucket + 1];
	}
	return last ? first + count_up_to(table->rows + first, last - first, sizeof(*table->rows),
					  offset)
		    : 0;
}

/* An address below the base wraps around to the last row, whose rule is 0. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t addr)
{
	size_t count = unwind_table_rows_up_to(table, addr - table->base);

	return &table->rules[count ? table->rows[count - 1].rule : 0];
}

bool unwind_table_function(const struct unwind_table *table, uint64_t addr, uint64_t *start,
			   uint64_t *size)
{
	const struct unwind_function *functions = table->functions;
	uint64_t offset = addr - table->base;
	size_t count = count_up_to(functions, arrlenu(functions), sizeof(*functions), offset);

	if (!count || offset - functions[count - 1].offset >= functions[count - 1].size)
		return false;
	*start = table->base + functions[count - 1].offset;
	*size = functions[count - 1].size;
	return true;
}
