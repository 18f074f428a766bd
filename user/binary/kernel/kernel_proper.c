#include "binary/kernel/kernel_proper.h"

#include "base/intern.h"
#include "binary/arch.h"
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
	struct kernel_function found;

	if (kernel_text_function_at(proper->text, runtime_addr, &found))
		symbol_table_insert(&proper->functions,
				    (struct raw_symbol){ found.start,
							 best_name(proper, found.name, found.start),
							 .size = found.size });
}

const struct raw_symbol *kernel_proper_function_at(struct kernel_proper *proper,
						   uint64_t runtime_addr)
{
	if (kernel_proper_holds(proper, runtime_addr) &&
	    !symbol_table_find(&proper->functions, runtime_addr))
		learn_function_at(proper, runtime_addr);
	return symbol_table_find(&proper->functions, runtime_addr);
}
