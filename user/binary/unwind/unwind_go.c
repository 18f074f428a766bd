#include "binary/unwind/unwind_go.h"

#include "base/text.h"
#include "binary/unwind/unwind_arch.h"

static enum go_role role_of(const char *name)
{
	static const char prefix[] = "runtime.";
	static const struct {
		const char *name;
		enum go_role role;
	} roles[] = {
		{ "mcall", GO_LEAVES_STACK },	    { "morestack", GO_LEAVES_STACK },
		{ "clone", GO_LEAVES_STACK },	    { "systemstack", GO_BORROWS_STACK },
		{ "asmcgocall", GO_BORROWS_STACK }, { "asyncPreempt", GO_INTERRUPTS },
		{ "sigtramp", GO_HANDLES_SIGNAL },
	};

	if (!text_starts_with(name, prefix))
		return GO_PLAIN;
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (strcmp(name + strlen(prefix), roles[i].name) == 0)
			return roles[i].role;
	return GO_PLAIN;
}

static uint64_t start_of(const void *self, size_t index)
{
	return go_table_start(self, index);
}

static bool bounds_of(void *self, size_t index, struct address_range *out)
{
	struct go_function function;

	if (!go_table_function(self, index, &function))
		return false;
	*out = (struct address_range){ function.symbol.start,
				       function.symbol.start + function.symbol.size };
	return true;
}

static void add_rows_of(void *self, size_t index, struct unwind_builder *builder)
{
	struct go_function function;

	if (go_table_function(self, index, &function))
		builder->arch->unwind->add_go_function(builder, &function,
						       role_of(function.symbol.name));
}

struct unwind_source unwind_go_source(const struct go_table *table)
{
	static const struct unwind_source_operations operations = { start_of, bounds_of,
								    add_rows_of, NULL };

	if (!table)
		return (struct unwind_source){ 0 };
	return (struct unwind_source){ &operations, (void *)table, go_table_count(table) };
}
