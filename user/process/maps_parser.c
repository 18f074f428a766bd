#include "process/maps_parser.h"

#include <string.h>

#include "base/text.h"

/*
 * Each line is given a NUL in place of its newline. No field matches a NUL, so the functions below
 * need no bounds: each moves `*at` past what it matched, and returns false if that was nothing.
 */

/* One more than the digit's value; 0 for any other byte. */
static const uint8_t hex_digits[256] = {
	['0'] = 1,  ['1'] = 2,	['2'] = 3,  ['3'] = 4,	['4'] = 5,  ['5'] = 6,
	['6'] = 7,  ['7'] = 8,	['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
	['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
};

static inline bool take_hex(char **at, char separator, uint64_t *out)
{
	char *start = *at, *next = start;
	uint64_t value = 0;

	for (uint64_t digit; (digit = hex_digits[(uint8_t)*next]); next++)
		value = value * 16 + digit - 1;
	*out = value;
	*at = next + 1;
	return next > start && next - start <= 16 && *next == separator;
}

static inline bool take_decimal(char **at, uint64_t *out)
{
	char *start = *at, *next = start;
	uint64_t value = 0;

	for (; *next >= '0' && *next <= '9'; next++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *next - '0', &value))
			return false;
	*out = value;
	*at = next;
	return next > start && (*next == ' ' || *next == '\0');
}

static inline bool take_flag(char **at, char set, char clear, bool *out)
{
	char flag = *(*at)++;

	*out = flag == set;
	return flag == set || flag == clear;
}

static inline bool take_permissions(char **at, struct maps_line *line)
{
	return take_flag(at, 'r', '-', &line->is_readable) &&
	       take_flag(at, 'w', '-', &line->is_writable) &&
	       take_flag(at, 'x', '-', &line->is_executable) &&
	       take_flag(at, 's', 'p', &line->is_shared) && *(*at)++ == ' ';
}

static inline bool take_device(char **at, struct maps_line *line)
{
	uint64_t major, minor;

	if (!take_hex(at, ':', &major) || !take_hex(at, ' ', &minor))
		return false;
	line->major = major;
	line->minor = minor;
	return (major | minor) <= UINT32_MAX;
}

/* The kernel escapes nothing else, not even the backslash. */
static void unescape_newlines(char *text)
{
	char *to = text;

	while (*text) {
		bool is_escape = text_starts_with(text, "\\012");

		*to++ = is_escape ? '\n' : *text;
		text += is_escape ? 4 : 1;
	}
	*to = '\0';
}

static const char *take_path(char *at, const char *end)
{
	while (end - at >= 8 && memcmp(at, "        ", 8) == 0)
		at += 8;
	while (*at == ' ')
		at++;

	char *backslash = at < end ? memchr(at, '\\', end - at) : NULL;

	if (backslash)
		unescape_newlines(backslash);
	return at;
}

static bool parse_line(char *at, const char *end, struct maps_line *line)
{
	if (!take_hex(&at, '-', &line->start) || !take_hex(&at, ' ', &line->end) ||
	    !take_permissions(&at, line) || !take_hex(&at, ' ', &line->file_offset) ||
	    !take_device(&at, line) || !take_decimal(&at, &line->inode))
		return false;
	line->path = take_path(at, end);
	return line->start < line->end;
}

bool maps_parser_next(struct maps_parser *parser, struct maps_line *line)
{
	while (parser->at < parser->end) {
		char *start = parser->at;
		char *newline = memchr(start, '\n', parser->end - start);
		char *end = newline ?: parser->end;

		parser->at = newline ? newline + 1 : end;
		if (end > start && end[-1] == '\r')
			end--;
		*end = '\0';
		if (parse_line(start, end, line))
			return true;
	}
	return false;
}
