#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/kernel/kallsyms.h"
#include "binary/x86/x86_kernel.h"

#define TEXT UINT64_C(0xffffffff9a000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static struct kallsyms *parse(const char *text)
{
	AUTO_IDMAP struct idmap sizes = { 0 };

	*idmap_slot(&sizes, MODULES + 0x9000) = 0x40;
	return kallsyms_parse(xstrdup(text), &sizes);
}

static void expect(struct kallsyms *list, uint64_t addr, const char *part_name, const char *name)
{
	const struct kernel_part *part = kallsyms_part_at(list, addr);

	assert_non_null(part);
	assert_string_equal(part->name ?: "kernel", part_name);
	assert_string_equal(symbol_table_find(&list->functions, addr)->name, name);
}

static void divides_functions_among_parts(void **state UNUSED)
{
	AUTO(kallsyms) *list = parse("0000000000001000 A per_cpu_thing\n"
				     "ffffffff9a000000 T _text\n"
				     "ffffffff9a000000 T startup_64\n"
				     "ffffffff9a000100 t __do_sys_read\n"
				     "ffffffff9a000200 T _etext\n"
				     "ffffffff9a000300 D data\n"
				     "not a line\n"
				     "ffffffffc0003000 t ext4_write\t[ext4]\n"
				     "ffffffffc0001000 t ext4_read\t[ext4]\n"
				     "ffffffffc0009000 t bpf_prog_ab_count\t[bpf]");

	expect(list, TEXT, "kernel", "startup_64");
	expect(list, TEXT + 0x1ff, "kernel", "__do_sys_read");
	expect(list, MODULES + 0x2fff, "[ext4]", "ext4_read");
	expect(list, MODULES + 0x3010, "[ext4]", "ext4_write");
	expect(list, MODULES + 0x903f, "bpf_prog_ab_count", "bpf_prog_ab_count");
	assert_int_equal(kallsyms_part_named(list, NULL)->base, TEXT);
	assert_int_equal(kallsyms_part_named(list, "[ext4]")->base, MODULES + 0x1000);

	/* Code that is loaded later must not take a neighbour's name. */
	assert_null(kallsyms_part_at(list, TEXT + 0x300));
	assert_null(kallsyms_part_at(list, MODULES + 0x5000));
	assert_null(kallsyms_part_at(list, MODULES + 0x9040));
}

static void is_empty_if_addresses_are_hidden(void **state UNUSED)
{
	AUTO(kallsyms) *list = parse("0000000000000000 T _text\n"
				     "0000000000000000 T _etext\n"
				     "0000000000000000 t ext4_read\t[ext4]\n");

	assert_null(list->parts);
	assert_null(symbol_table_find(&list->functions, 0));
}

static void code_does_not_tell_where_the_kernel_is(void **state UNUSED)
{
	/* clang-format off */
	uint8_t code[] = {
		0x65, 0x8b, 0x05, 0x39, 0x00, 0x00, 0x66,	/* mov %gs:0x40(as %rip + ...), %eax */
		0x48, 0xc7, 0xc7, 0x34, 0x12, 0x00, 0x9a,	/* mov $_text + 0x1234, %rdi */
		0x48, 0x8b, 0x04, 0xc5, 0x00, 0x20, 0x00, 0xc0,	/* mov module_table(,%rax,8), %rax */
		0x48, 0xc7, 0xc0, 0xf2, 0xff, 0xff, 0xff,	/* mov $-14, %rax */
		0xe8, 0x00, 0x01, 0x00, 0x00,			/* call */
		0xe8, 0x00, 0x10, 0x00, 0x26,			/* call into a module */
	};
	const uint8_t hidden[] = {
		0x65, 0x8b, 0x05, 0x39, 0x00, 0x00, 0x7f,
		0x48, 0xc7, 0xc7, 0x34, 0x12, 0x00, 0x81,
		0x48, 0x8b, 0x04, 0xc5, 0x00, 0x00, 0x00, 0x00,
		0x48, 0xc7, 0xc0, 0xf2, 0xff, 0xff, 0xff,
		0xe8, 0x00, 0x01, 0x00, 0x00,
		0xe8, 0x00, 0x00, 0x00, 0x00,
	};
	/* clang-format on */

	x86_64_kernel.hide_addresses(code, sizeof(code), TEXT, TEXT);
	assert_memory_equal(code, hidden, sizeof(code));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(divides_functions_among_parts),
		cmocka_unit_test(is_empty_if_addresses_are_hidden),
		cmocka_unit_test(code_does_not_tell_where_the_kernel_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
