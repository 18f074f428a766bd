#include "binary/kernel/kernel_proper.h"

#include <string.h>

#include "base/array.h"
#include "base/intern.h"
#include "binary/arch.h"
#include "binary/kernel/kallsyms.h"
#include "binary/kernel/kernel_arch.h"

struct kernel_proper *kernel_proper_new(struct kernel_text *text)
{
	uint64_t start = kernel_text_addr_of(text, "_text");
	uint64_t end = kernel_text_addr_of(text, "_etext");

	if (!start || end <= start)
		return NULL;

	struct kernel_proper *proper = NEW(struct kernel_proper);
	*proper = (struct kernel_proper){ start, end, text, .names = intern_new() };
	return proper;
}

void kernel_proper_free(struct kernel_proper *proper)
{
	if (!proper)
		return;
	symbol_table_clear(&proper->functions);
	intern_free(proper->names);
	free(proper);
}

bool kernel_proper_holds(const struct kernel_proper *proper, uint64_t runtime_addr)
{
	return proper && runtime_addr >= proper->start && runtime_addr < proper->end;
}

/* Of several names for one address, the kernel gives only the first. */
static const char *best_name(struct kernel_proper *proper, const char *first, uint64_t start)
{
	AUTO_FREE char *alias = arch_host()->kernel->better_alias(first);
	bool is_alias = alias && kernel_text_addr_of(proper->text, alias) == start;

	return intern_get(proper->names, intern_string(proper->names, is_alias ? alias : first));
}

static void learn_function_at(struct kernel_proper *proper, uint64_t runtime_addr)
{
	AUTO_FREE char *name = kernel_text_describe(proper->text, runtime_addr);
	char *plus = name ? strrchr(name, '+') : NULL;
	char *slash = plus ? strchr(plus, '/') : NULL;

	if (!slash)
		return;
	*plus = '\0';

	uint64_t offset = strtoull(plus + 1, NULL, 16);
	uint64_t size = MIN(strtoull(slash + 1, NULL, 16), MAX_KERNEL_FUNCTION_BYTES);
	if (offset >= size)
		return;

	uint64_t start = runtime_addr - offset;
	struct raw_symbol function = { start, best_name(proper, name, start), .size = size };
	size_t place = arrlenu(proper->functions.symbols);
	while (place && proper->functions.symbols[place - 1].start > start)
		place--;
	arrins(proper->functions.symbols, place, function);
}

const struct raw_symbol *kernel_proper_function_at(struct kernel_proper *proper,
						   uint64_t runtime_addr)
{
	if (kernel_proper_holds(proper, runtime_addr) &&
	    !symbol_table_find(&proper->functions, runtime_addr))
		learn_function_at(proper, runtime_addr);
	return symbol_table_find(&proper->functions, runtime_addr);
}
