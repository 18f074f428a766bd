#include "analysis/words.h"

#include <inttypes.h>
#include <string.h>

char **words_split(const char *list)
{
	char **words = NULL;

	for (const char *at = list ?: ""; *(at += strspn(at, ", "));) {
		size_t length = strcspn(at, ",");

		while (at[length - 1] == ' ')
			length--;
		arrput(words, xasprintf("%.*s", (int)length, at));
		at += length;
	}
	return words;
}

void words_cleanup(char ***words)
{
	array_for_each(word, *words)
		free(*word);
	arrfree(*words);
}

bool words_contain(char **words, const char *word)
{
	array_for_each(item, words) {
		if (strcmp(*item, word) == 0)
			return true;
	}
	return false;
}

char *words_join(const char *const *words, size_t count, const char *separator)
{
	size_t size = 1;

	for (size_t i = 0; i < count; i++)
		size += strlen(separator) + strlen(words[i]);

	char *text = xcalloc(size, 1);
	char *at = text;
	for (size_t i = 0; i < count; i++)
		at = stpcpy(stpcpy(at, i ? separator : ""), words[i]);
	return text;
}

char *words_of_ranges(const uint32_t *items, size_t count)
{
	AUTO_WORDS char **ranges = NULL;

	for (size_t first = 0, last = 0; first < count; first = ++last) {
		while (last + 1 < count && items[last + 1] == items[last] + 1)
			last++;
		if (first == last)
			arrput(ranges, xasprintf("%" PRIu32, items[first]));
		else
			arrput(ranges,
			       xasprintf("%" PRIu32 "-%" PRIu32, items[first], items[last]));
	}
	return words_join((const char **)ranges, arrlenu(ranges), ",");
}
