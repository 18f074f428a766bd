#include "process/maps_parser.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "base/file.h"

static struct maps_parser parser_of(char *text)
{
	return (struct maps_parser){ text, text + strlen(text) };
}

static uint64_t random_number(unsigned *seed)
{
	uint64_t bits = (uint64_t)rand_r(seed) << 33 ^ (uint64_t)rand_r(seed) << 11 ^ rand_r(seed);

	return bits >> rand_r(seed) % 64;
}

static void printed_lines_read_back(void **state UNUSED)
{
	static const char *const paths[][2] = {
		{ "", "" },
		{ "[vdso]", "[vdso]" },
		{ "/a b/c  d (deleted)", "/a b/c  d (deleted)" },
		{ "/new\\012line\\012", "/new\nline\n" },
		{ "/back\\slash\\01", "/back\\slash\\01" },
	};
	static const char *const endings[] = { "\n", "\r\n", "\n\n", "" };
	unsigned seed = 1;

	for (int i = 0; i < 20000; i++) {
		uint64_t start = random_number(&seed) / 2,
			 end = start + random_number(&seed) / 2 + 1;
		uint64_t offset = random_number(&seed), inode = random_number(&seed);
		uint32_t major = random_number(&seed), minor = random_number(&seed);
		const char *const *path = paths[rand_r(&seed) % ARRAY_SIZE(paths)];
		int flags = rand_r(&seed) % 16, padding = rand_r(&seed) % 30;
		AUTO_FREE char *text = xasprintf(
			"%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %02x:%02x %" PRIu64
			" %*s%s%s",
			start, end, flags & 1 ? 'r' : '-', flags & 2 ? 'w' : '-',
			flags & 4 ? 'x' : '-', flags & 8 ? 's' : 'p', offset, major, minor, inode,
			padding, "", path[0], endings[i % ARRAY_SIZE(endings)]);
		struct maps_parser parser = parser_of(text);
		struct maps_line line;

		assert_true(maps_parser_next(&parser, &line));
		assert_true(line.start == start && line.end == end && line.file_offset == offset);
		assert_true(line.major == major && line.minor == minor && line.inode == inode);
		assert_int_equal(line.is_readable | line.is_writable << 1 |
					 line.is_executable << 2 | line.is_shared << 3,
				 flags);
		assert_string_equal(line.path, path[1]);
		assert_false(maps_parser_next(&parser, &line));
	}
}

static void malformed_lines_are_passed_over(void **state UNUSED)
{
	char text[] = "1000-2000\n"
		      "1000-2000 r-x\n"
		      "2000-1000 r-xp 0 0:0 0\n"
		      "1000-2000 rxwp 0 0:0 0\n"
		      "1000-10000000000002000 r-xp 0 0:0 0\n"
		      "1000-2000 r-xp 0 100000000:0 0\n"
		      "1000-2000 r-xp 0 0:0 18446744073709551616\n"
		      "1000-2000 r-xp 0 0:0 12x\n"
		      "3000-4000 r-xp 0 0:0 18446744073709551615";
	struct maps_parser parser = parser_of(text);
	struct maps_line line;

	assert_true(maps_parser_next(&parser, &line));
	assert_int_equal(line.start, 0x3000);
	assert_int_equal(line.inode, UINT64_MAX);
	assert_false(maps_parser_next(&parser, &line));
}

static void every_line_of_our_own_maps_is_read(void **state UNUSED)
{
	AUTO_FREE char *text = file_read_text("/proc/self/maps");
	struct maps_parser parser = parser_of(text);
	struct maps_line line;
	size_t lines_left = 1;

	for (const char *at = text; *at; at++)
		lines_left += *at == '\n';
	while (maps_parser_next(&parser, &line))
		lines_left--;
	assert_int_equal(lines_left, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printed_lines_read_back),
		cmocka_unit_test(malformed_lines_are_passed_over),
		cmocka_unit_test(every_line_of_our_own_maps_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
