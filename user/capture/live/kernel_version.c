#include "capture/live/kernel_version.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Reads up to three numbers with dots between them. Those that are missing are 0. */
static struct kernel_version read_version(const char *text)
{
	unsigned parts[3] = { 0 };

	for (int i = 0; i < 3 && isdigit((unsigned char)*text); i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10);
		text = *end == '.' ? end + 1 : "";
	}
	return (struct kernel_version){ parts[0], parts[1], parts[2] };
}

/* The first patch level that a word of the text gives for the series. A colon ends an epoch. */
static unsigned find_patch(const char *text, struct kernel_version series)
{
	for (const char *gap = text; gap && (gap = strpbrk(gap, " :")); gap++) {
		struct kernel_version word = read_version(gap + 1);

		if (word.major == series.major && word.minor == series.minor && word.patch)
			return word.patch;
	}
	return 0;
}

/* Debian, Ubuntu and their offspring keep the release at patch level 0, and give it elsewhere. */
struct kernel_version kernel_version_parse(const struct kernel_names *names)
{
	struct kernel_version version = read_version(names->release);

	if (!version.patch)
		version.patch =
			find_patch(names->signature, version) ?: find_patch(names->build, version);
	return version;
}

enum kernel_fitness kernel_version_fitness(struct kernel_version version)
{
	if (version.major < 6 || (version.major == 6 && version.minor < 1))
		return KERNEL_TOO_OLD;
	if (version.major > 6 || version.minor > 3)
		return KERNEL_FIT;

	bool is_mended = (version.minor == 1 && version.patch >= 36) ||
			 (version.minor == 3 && version.patch >= 10);
	return is_mended ? KERNEL_FIT : KERNEL_CAN_DEADLOCK;
}
