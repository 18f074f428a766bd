/* Prints the CPU time that the maps parser, and a loop around sscanf, take over the same text. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "process/maps_parser.h"

enum {
	LINES = 30000,
	ROUNDS = 9,
	PATH_COLUMN = 73,
};

/* Like a large process: four mappings of each library, then an anonymous one. */
static char *make_text(size_t *size)
{
	static const char *const permissions[] = { "r--p", "r-xp", "r--p", "rw-p", "rw-p" };
	char *text;
	FILE *out = open_memstream(&text, size);

	for (uint64_t i = 0, start = 0x7f3a40000000; i < LINES; i++, start += 0x21000) {
		uint64_t part = i % 5, is_file = part < 4;
		int length =
			fprintf(out, "%" PRIx64 "-%" PRIx64 " %s %08" PRIx64 " %s %" PRIu64 " ",
				start, start + 0x21000, permissions[part], is_file * part * 0x21000,
				is_file ? "fe:01" : "00:00", is_file * (1310000 + i / 5));

		if (is_file)
			fprintf(out, "%*s/usr/lib/x86_64-linux-gnu/libplugin%" PRIu64 ".so.1",
				PATH_COLUMN - length, "", i / 5);
		fputc('\n', out);
	}
	fclose(out);
	return text;
}

static uint64_t digest(const struct maps_line *line)
{
	return line->start + line->end + line->file_offset + line->inode + line->major +
	       line->minor + line->is_executable + (uint8_t)line->path[0];
}

static uint64_t parse_with_parser(char *text, size_t size)
{
	struct maps_parser parser = { text, text + size };
	struct maps_line line;
	uint64_t sum = 0;

	while (maps_parser_next(&parser, &line))
		sum += digest(&line);
	return sum;
}

/* Each line is cut off first, or sscanf would measure all the rest of the text every time. */
static uint64_t parse_with_sscanf(char *text, size_t size)
{
	uint64_t sum = 0;

	for (char *at = text, *end; (end = memchr(at, '\n', text + size - at)); at = end + 1) {
		struct maps_line line;
		char permissions[5];
		int path_offset;

		*end = '\0';
		/* NOLINTNEXTLINE(cert-err34-c): it is the yardstick. */
		if (sscanf(at, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
			   &line.start, &line.end, permissions, &line.file_offset, &line.major,
			   &line.minor, &line.inode, &path_offset) != 7)
			continue;
		line.is_executable = permissions[2] == 'x';
		line.path = at + path_offset;
		sum += digest(&line);
	}
	return sum;
}

static double best_ms(uint64_t (*parse)(char *, size_t), const char *text, size_t size,
		      uint64_t *sum)
{
	uint64_t best_ns = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		AUTO_FREE char *copy = memory_copy(text, size + 1);
		uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		*sum = parse(copy, size);

		uint64_t elapsed_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

		best_ns = MIN(best_ns, elapsed_ns);
	}
	return (double)best_ns / NS_PER_MS;
}

int main(void)
{
	size_t size;
	AUTO_FREE char *text = make_text(&size);
	uint64_t parser_sum, sscanf_sum;
	double parser_ms = best_ms(parse_with_parser, text, size, &parser_sum);
	double sscanf_ms = best_ms(parse_with_sscanf, text, size, &sscanf_sum);

	if (parser_sum != sscanf_sum) {
		fputs("the two parsers disagree\n", stderr);
		return 1;
	}
	printf("lines %d\nparser_ms %.3f\nsscanf_ms %.3f\n", LINES, parser_ms, sscanf_ms);
	return 0;
}
