/* Reads the running kernel's own code, so tests/kernels runs it on each supported one too. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "binary/data/data_finder.h"
#include "binary/kernel/kallsyms.h"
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(types_come_from_prototypes_and_per_cpu_variables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
