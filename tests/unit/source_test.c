/* Source files as lines and hashes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "symbolize/source.h"

static struct source *source_of(const char *text)
{
	AUTO_FD int fd = memfd_create("source", MFD_CLOEXEC);

	assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
	return source_read(fd);
}

static void layout_is_no_edit(UNUSED void **state)
{
	AUTO(source) *clean = source_of("int a;\n\nif (a)\n");
	AUTO(source) *untidy = source_of("\xef\xbb\xbf  int a;\r\n\t\r\nif( a )");

	assert_int_equal(arrlenu(clean->lines), 3);
	assert_int_equal(arrlenu(untidy->lines), 3);
	assert_string_equal(untidy->lines[0], "  int a;");
	assert_memory_equal(clean->hashes, untidy->hashes, 3 * sizeof(uint32_t));
}

static void every_byte_of_a_long_line_counts(UNUSED void **state)
{
	char line[1000] = "";

	memset(line, 'a', 512);
	uint32_t hash = source_hash_line(line);
	for (size_t i = 0; i < 512; i++) {
		line[i] = 'b';
		assert_int_not_equal(source_hash_line(line), hash);
		line[i] = 'a';
	}
	line[512] = ' ';
	assert_int_equal(source_hash_line(line), hash);
}

static void only_regular_files_within_the_limit_are_read(UNUSED void **state)
{
	AUTO_FD int fd = memfd_create("source", MFD_CLOEXEC);
	AUTO(source) *empty = source_read(fd);

	assert_int_equal(arrlenu(empty->lines), 0);
	assert_int_equal(ftruncate(fd, MAX_SOURCE_BYTES + 1), 0);
	assert_null(source_read(fd));
	assert_null(source_read(-1));
	assert_null(source_open("/dev/zero", NULL));
	assert_null(source_open("tests", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layout_is_no_edit),
		cmocka_unit_test(every_byte_of_a_long_line_counts),
		cmocka_unit_test(only_regular_files_within_the_limit_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
