#include "output/tui/tui_output.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "output/tui/tui_state.h"

enum {
	PAGE_BYTES = 128 << 10,
	LINE_BYTES = 1 << 10,
	ESCAPE = 0x1b,
};

struct tail {
	char *bytes; /* end in a NUL, and may hold others */
	size_t size;
	uint64_t offset; /* in the file */
};

static struct tail read_tail(int fd, size_t limit)
{
	struct stat status = { 0 };

	fstat(fd, &status);

	size_t size = MIN((size_t)status.st_size, limit);
	struct tail tail = { xcalloc(size + 1, 1), 0, status.st_size - size };
	ssize_t got = pread(fd, tail.bytes, size, tail.offset);

	tail.size = MAX(got, 0);
	return tail;
}

/* Drops colours and other control sequences, and what a carriage return went back over. */
static char *clean_line(char *line, const char *end)
{
	char *out = line;

	for (const char *at = line; at < end; at++) {
		if (at[0] == ESCAPE && at + 1 < end && at[1] == '[')
			at += 2 + strspn(at + 2, "0123456789:;<=>? ");
		else if (*at == '\r')
			out = at + 1 < end ? line : out;
		else
			*out++ = *at == '\t' || !*at ? ' ' : *at;
	}
	*out = '\0';
	return text_make_printable(line);
}

char *tui_last_output_line(int fd)
{
	struct tail tail = read_tail(fd, LINE_BYTES);
	AUTO_FREE char *bytes = tail.bytes;

	while (tail.size && bytes[tail.size - 1] == '\n')
		tail.size--;

	char *newline = memrchr(bytes, '\n', tail.size);
	return xstrdup(clean_line(newline ? newline + 1 : bytes, bytes + tail.size));
}

int tui_add_output(struct tui_state *state, const struct view_part *part, UNUSED struct error *err)
{
	static const struct column columns[] = {
		{ NULL, "", COLUMN_SHRINK | COLUMN_CODE | COLUMN_BLANK_NULL },
		{ "position", NULL, 0 },
	};
	struct report *report = part->report;
	struct table *table = report_add_table(report, NULL, "", columns, ARRAY_SIZE(columns));
	struct tail tail = read_tail(state->config.output_fd, PAGE_BYTES);
	AUTO_FREE char *bytes = tail.bytes;

	for (char *line = bytes, *end; line < bytes + tail.size; line = end + 1) {
		end = memchr(line, '\n', bytes + tail.size - line) ?: bytes + tail.size;
		table_add_row(table,
			      (struct cell[]){
				      text_cell(report_format(report, "%s", clean_line(line, end))),
				      ADDRESS_CELL(tail.offset + (line - bytes)),
			      });
	}
	report_add_headline(
		report, "%s",
		tail.offset
			? "The end of the output. All of it is printed when you quit."
			: "Notes and a command's output appear here, and are printed when you quit.");
	return 0;
}
