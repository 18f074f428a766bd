#include "output/shorten.h"

#include <string.h>
#include <wchar.h>

#include "base/text.h"

enum {
	MAX_KEPT_NESTING = 3,
	MIN_CLASS_WIDTH = 10,
};

/* Steps over one character, and returns how many columns it takes, whatever the user's locale. */
static size_t text_next_width(const char **text)
{
	mbstate_t state = { 0 };
	wchar_t c;

	if ((uint8_t) * *text < 0x80) {
		++*text;
		return 1;
	}

	locale_t previous = uselocale(text_utf8_locale());
	long size = (long)mbrtowc(&c, *text, strnlen(*text, MB_CUR_MAX), &state);
	int width = size > 0 ? wcwidth(c) : 1;

	uselocale(previous);
	*text += MAX(size, 1);
	return abs(width);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += text_next_width(&text);
	return width;
}

size_t text_fitting_bytes(const char *text, size_t width)
{
	const char *end = text;

	for (const char *next = text; *next; end = next) {
		size_t step = text_next_width(&next);

		if (step > width)
			break;
		width -= step;
	}
	return end - text;
}

size_t text_line_bytes(const char *text, size_t width)
{
	const char *end = text + text_fitting_bytes(text, width);

	if (*end)
		end = memrchr(text + 1, ' ', end - text) ?: strchrnul(end + (end == text), ' ');
	return end - text;
}

/* The longest ending that fits. */
static const char *fitting_tail(const char *text, size_t width)
{
	for (size_t left = text_width(text); left > width;)
		left -= text_next_width(&text);
	return text;
}

/* Keeps `tail_width` columns of the end, and as much of the start as then fits. */
static char *cut_out(const char *text, size_t width, size_t tail_width, const char *ellipsis)
{
	if (text_width(text) <= width)
		return xstrdup(text);
	if (text_width(ellipsis) >= width)
		ellipsis = "";
	width -= text_width(ellipsis);

	const char *tail = fitting_tail(text, MIN(tail_width, width));
	int head = (int)text_fitting_bytes(text, width - text_width(tail));
	return xasprintf("%.*s%s%s", head, text, ellipsis, tail);
}

char *shorten_end(const char *text, size_t width, const char *ellipsis)
{
	return cut_out(text, width, 0, ellipsis);
}

/* The length of an operator's name at `at` whose brackets pair with nothing, like "operator<<". */
static size_t operator_length(const char *at)
{
	static const char keyword[] = "operator";
	size_t length = strlen(keyword);

	if (strncmp(at, keyword, length) == 0)
		return length + strspn(at + length, "<>=-");
	return text_starts_with(at, "->") ? 2 : 0;
}

/* Replaces the template arguments that are nested more than `kept` deep. */
static char *drop_arguments(const char *name, size_t kept, const char *ellipsis)
{
	char *result = xmalloc(strlen(name) * (1 + strlen(ellipsis)) + 1);
	char *out = result;
	size_t depth = 0;

	/* Rust's "<T as Trait>::f" opens with its most telling part. */
	if (*name == '<')
		*out++ = *name++;
	for (const char *at = name; *at;) {
		size_t length = operator_length(at) ?: 1;
		bool opens = length == 1 && *at == '<';

		if (length == 1 && *at == '>' && depth)
			depth--;
		if (depth <= kept)
			out = mempcpy(out, at, length);
		if (opens && depth++ == kept)
			out = stpcpy(out, ellipsis);
		at += length;
	}
	*out = '\0';
	return result;
}

/* The longest ending that starts at a separator and fits, or else the shortest; NULL if none. */
static const char *tail_from(const char *name, const char *separator, size_t width)
{
	const char *fitting = fitting_tail(name, width);
	const char *last = NULL;

	for (const char *at = name + 1; (at = strstr(at, separator)); at += strlen(separator)) {
		last = at;
		if (at >= fitting)
			break;
	}
	return last;
}

/* A method tells little without its class, so the start of that is kept. NULL if it cannot be. */
static char *with_part_of_class(const char *name, const char *method, size_t width,
				const char *ellipsis)
{
	const char *start = method;

	if (strstr(method + 1, "::") || text_width(method) + MIN_CLASS_WIDTH > width)
		return NULL;
	while (start > name && start[-1] != ':')
		start--;

	AUTO_FREE char *class = xasprintf("%.*s", (int)(method - start), start);
	AUTO_FREE char *part = shorten_end(class, width - text_width(method), ellipsis);
	return xasprintf("%s%s", part, method);
}

char *shorten_name(const char *name, size_t width, const char *ellipsis)
{
	AUTO_FREE char *plain = xstrdup(name);

	for (int kept = MAX_KEPT_NESTING; kept >= 0 && text_width(plain) > width; kept--) {
		free(plain);
		plain = drop_arguments(name, kept, ellipsis);
	}
	if (text_width(plain) <= width)
		return TAKE(plain);

	size_t room = width - MIN(width, text_width(ellipsis));
	const char *tail = tail_from(plain, "::", room) ?: tail_from(plain, "/", room);
	if (!tail)
		return cut_out(plain, width, width / 2, ellipsis);

	char *method = *tail == ':' ? with_part_of_class(plain, tail, width, ellipsis) : NULL;
	if (method)
		return method;
	if (text_width(tail) <= room)
		return xasprintf("%s%s", ellipsis, tail);
	return cut_out(tail + strspn(tail, ":/"), width, width / 2, ellipsis);
}
