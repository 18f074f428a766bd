/* An excerpt of the C library's compressed debug file must say just what the whole of it does. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>

#include "binary/dwarf/debug_info.h"

enum {
	BYTES_COMPARED = 48
};

struct fixture {
	void *library;
	Dl_info loaded;
	struct elf_file *program, *holder;
	struct debug_places places;
	struct intern *names;
	struct idmap expected;
	struct debug_info *whole;
};

static struct debug_info *open_info(struct fixture *f, const struct idmap *expected)
{
	struct debug_info_source source = { .program = f->program,
					    .holder = f->holder,
					    .search = { &f->places, f->places.own },
					    .names = f->names,
					    .expected = expected };
	struct debug_info *info = debug_info_open(&source, NULL);

	assert_non_null(info);
	return info;
}

static uint64_t addr_of(const struct fixture *f, const char *function)
{
	return (uintptr_t)dlsym(f->library, function) - (uintptr_t)f->loaded.dli_fbase;
}

static size_t count_units(const struct debug_info *info)
{
	size_t count = 0;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(debug_info_dwarf(info), unit, &unit, NULL, NULL, NULL, NULL) == 0;)
		count++;
	return count;
}

/* Names are interned in one table, so equal ones have one address. Returns the greatest depth. */
static size_t compare_from(struct fixture *f, struct debug_info *info, uint64_t start)
{
	size_t deepest = 0;

	for (uint64_t addr = start; addr < start + BYTES_COMPARED; addr++) {
		struct source_frame got[MAX_INLINE_DEPTH], expected[MAX_INLINE_DEPTH];
		size_t depth = debug_info_frames(f->whole, addr, expected);

		assert_int_equal(debug_info_frames(info, addr, got), depth);
		for (size_t i = 0; i < depth; i++) {
			assert_ptr_equal(got[i].function, expected[i].function);
			assert_ptr_equal(got[i].file, expected[i].file);
			assert_int_equal(got[i].line, expected[i].line);
		}
		deepest = MAX(deepest, depth);
	}
	return deepest;
}

static void expected_functions_need_only_their_units(void **state)
{
	static const char *const functions[] = { "malloc", "free",	  "qsort_r",	   "getenv",
						 "fclose", "getaddrinfo", "pthread_create" };
	struct fixture *f = *state;
	size_t deepest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		idmap_slot(&f->expected, addr_of(f, functions[i]));

	struct debug_info *info = open_info(f, &f->expected);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		deepest = MAX(deepest, compare_from(f, info, addr_of(f, functions[i])));
	assert_true(deepest > 1);
	assert_in_range(count_units(info), 1, ARRAY_SIZE(functions));
	debug_info_free(info);
}

static void an_unexpected_address_brings_in_the_rest(void **state)
{
	struct fixture *f = *state;

	idmap_slot(&f->expected, addr_of(f, "malloc"));

	struct debug_info *info = open_info(f, &f->expected);
	assert_true(compare_from(f, info, addr_of(f, "malloc")));
	assert_true(compare_from(f, info, addr_of(f, "fclose")));
	assert_true(compare_from(f, info, addr_of(f, "malloc")));
	assert_int_equal(count_units(info), count_units(f->whole));
	debug_info_free(info);
}

static void addresses_of_no_unit_keep_it_an_excerpt(void **state)
{
	struct fixture *f = *state;
	struct elf_section stubs, data;

	assert_true(elf_file_find_section(f->program, ".plt", &stubs));
	assert_true(elf_file_find_section(f->program, ".rodata", &data));
	idmap_slot(&f->expected, addr_of(f, "malloc"));
	idmap_slot(&f->expected, stubs.header.sh_addr);
	idmap_slot(&f->expected, data.header.sh_addr);

	struct debug_info *info = open_info(f, &f->expected);
	assert_int_equal(compare_from(f, info, stubs.header.sh_addr), 0);
	assert_int_equal(compare_from(f, info, data.header.sh_addr), 0);
	assert_true(compare_from(f, info, addr_of(f, "malloc")));
	assert_in_range(count_units(info), 1, count_units(f->whole) / 2);
	debug_info_free(info);
}

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);

	f->library = dlopen(LIBC_SO, RTLD_LAZY);
	assert_true(dladdr(dlsym(f->library, "getenv"), &f->loaded));
	f->program =
		elf_file_open(open(f->loaded.dli_fname, O_RDONLY | O_CLOEXEC), f->loaded.dli_fname);
	f->places.own = file_access_at("/", NULL);
	f->holder =
		debug_file_find(&(struct debug_search){ &f->places, f->places.own }, f->program);
	assert_non_null(f->holder); /* from libc6-dbg */
	f->names = intern_new();
	f->whole = open_info(f, NULL);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	debug_info_free(f->whole);
	idmap_clear(&f->expected);
	intern_free(f->names);
	elf_file_free(f->holder);
	elf_file_free(f->program);
	file_access_free(f->places.own);
	dlclose(f->library);
	free(f);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(expected_functions_need_only_their_units, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(an_unexpected_address_brings_in_the_rest, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(addresses_of_no_unit_keep_it_an_excerpt, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
