#include "base/text.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static locale_t utf8_locale;

static void open_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

locale_t text_utf8_locale(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_locale);
	return utf8_locale;
}

static bool is_printable(wchar_t c)
{
	bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool moves_text = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);

	return !is_control && !moves_text && c <= 0x10ffff;
}

char *text_make_printable(char *text)
{
	char *at = text;

	while (*at >= ' ' && *at <= '~')
		at++;
	if (!*at)
		return text;

	locale_t previous = uselocale(text_utf8_locale());
	for (const char *end = at + strlen(at); at < end;) {
		mbstate_t state = { 0 };
		wchar_t c;
		long size = (long)mbrtowc(&c, at, end - at, &state);

		if (size > 0 && is_printable(c))
			at += size;
		else
			*at++ = '?';
	}
	uselocale(previous);
	return text;
}
