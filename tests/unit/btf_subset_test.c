#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "capture/sampler/btf_subset.h"
#include "capture/x86_emulator/emulator_program.h"

static const struct btf_type *struct_named(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	assert_true(id > 0);
	return btf__type_by_id(btf, id);
}

static void expect_same_layout(const struct btf *subset, const struct btf *kernel, const char *name)
{
	const struct btf_type *copy = struct_named(subset, name),
			      *type = struct_named(kernel, name);

	assert_int_equal(copy->size, type->size);
	assert_int_equal(btf_vlen(copy), btf_vlen(type));
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *ours = &btf_members(copy)[i], *its = &btf_members(type)[i];

		assert_string_equal(btf__name_by_offset(subset, ours->name_off),
				    btf__name_by_offset(kernel, its->name_off));
		assert_int_equal(ours->offset, its->offset);
		assert_int_equal(btf__resolve_size(subset, ours->type),
				 btf__resolve_size(kernel, its->type));
	}
}

static void keeps_the_layout_of_named_types_and_little_else(void **state UNUSED)
{
	struct bpf_image image = emulator_program_image();
	AUTO_FD int fd = btf_subset_make(&image, 1);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct btf *subset = btf__parse_raw(path), *kernel = btf__parse_raw(KERNEL_BTF);

	assert_non_null(subset);
	expect_same_layout(subset, kernel, "task_struct");
	expect_same_layout(subset, kernel, "mm_struct");
	expect_same_layout(subset, kernel, "vm_area_struct");
	expect_same_layout(subset, kernel, "inode");
	expect_same_layout(subset, kernel, "list_head"); /* not named, but contained */
	assert_in_range(btf__type_cnt(subset), 1, btf__type_cnt(kernel) / 10);
	btf__free(subset);
	btf__free(kernel);
}

static void refuses_what_is_not_an_object(void **state UNUSED)
{
	libbpf_set_print(NULL);
	assert_int_equal(btf_subset_make(&(struct bpf_image){ "text", 4 }, 1), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_the_layout_of_named_types_and_little_else),
		cmocka_unit_test(refuses_what_is_not_an_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
