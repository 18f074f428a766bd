/* Reads the running kernel's own code, so tests/kernels runs it on each supported one too. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/text.h"
#include "binary/data/data_finder.h"
#include "binary/kernel/kallsyms.h"
#include "binary/kernel/kernel_proper.h"
#include "binary/object_set.h"

static struct object *running_kernel(struct object_set *set)
{
	AUTO(kallsyms) *list = kallsyms_request_wait(kallsyms_request_start());
	const struct kernel_part *proper = kallsyms_part_named(list, NULL);
	uint64_t addr;

	assert_non_null(proper);
	return object_set_live_kernel(set, proper->base, &addr);
}

/* Whether any instruction of the function touches the field. */
static bool touches(struct data_finder *finder, const char *function, const char *type,
		    const char *field)
{
	const struct data_context *context = data_finder_context(finder);
	struct symbol symbol;

	assert_non_null(context);
	assert_true(object_symbol_named(context->object, function, &symbol));
	for (uint64_t addr = symbol.start; addr < symbol.start + symbol.size; addr++) {
		struct type_spot spot =
			data_finder_explain(finder, addr, true, &(struct register_clue){ 0 })
				.datum.spot;
		AUTO_FREE char *type_name = type_name_of(context->source.types, spot.type);
		AUTO_FREE char *name =
			type_field_name(context->source.types, spot.type, spot.offset);

		if (name && strcmp(type_name, type) == 0 && strcmp(name, field) == 0)
			return true;
	}
	return false;
}

static void types_come_from_prototypes_and_per_cpu_variables(void **state UNUSED)
{
	if (geteuid() != 0) {
		print_message("reading the kernel's code needs root\n");
		skip();
	}

	AUTO(object_set) *set = object_set_new(&(struct object_search){ 0 });
	AUTO(data_finder) *finder = data_finder_new(running_kernel(set));
	assert_true(touches(finder, "vfs_read", "struct file", "f_mode"));
	assert_true(touches(finder, "vfs_read", "struct file_operations", "read"));
	assert_true(touches(finder, "bpf_get_current_uid_gid", "struct task_struct", "cred"));
	assert_true(touches(finder, "bpf_get_current_uid_gid", "struct cred", "uid.val"));
}

static void names_functions_as_the_list_does(void **state UNUSED)
{
	AUTO(kallsyms) *list = kallsyms_request_wait(kallsyms_request_start());
	struct kernel_text *text = kernel_text_new();
	struct kernel_proper *proper = kernel_proper_new(text);
	size_t renamed = 0;

	assert_non_null(proper);
	assert_int_equal(proper->start, kallsyms_part_named(list, NULL)->base);
	assert_null(kernel_proper_function_at(proper, proper->end));
	array_for_each(listed, list->functions.symbols) {
		if (!kernel_proper_holds(proper, listed->start))
			continue;

		const struct raw_symbol *asked =
			kernel_proper_function_at(proper, listed->start + listed->size - 1);
		assert_non_null(asked);
		assert_int_equal(asked->start, listed->start);
		assert_int_equal(asked->size, listed->size);
		if (text_starts_with(listed->name, "__x64_sys_"))
			assert_string_equal(asked->name, listed->name);
		renamed += strcmp(asked->name, listed->name) != 0;
	}
	/* Padding, bounds of sections and functions that were merged may go by another name. */
	assert_in_range(renamed, 0, arrlenu(list->functions.symbols) / 1000);
	kernel_proper_free(proper);
	kernel_text_free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_functions_as_the_list_does),
		cmocka_unit_test(types_come_from_prototypes_and_per_cpu_variables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
