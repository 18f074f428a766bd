#include "binary/dwarf/debug_package.h"

#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

/* A package may list /usr/lib/x as /lib/x, which is the same place. */
static bool lists_file(const char *list, const char *path)
{
	const char *tail = text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;

	for (const char *at = list; (at = strstr(at, tail)); at++) {
		char after = at[strlen(tail)];
		const char *line = memrchr(list, '\n', at - list);

		if ((after == '\n' || !after) && line &&
		    (line + 1 == at ||
		     (line + strlen("\n/usr") == at && text_starts_with(line, "\n/usr"))))
			return true;
	}
	return false;
}

static char *find_package(const char *path)
{
	char *package = NULL;
	glob_t lists;

	if (glob("/var/lib/dpkg/info/*.list", 0, NULL, &lists) != 0)
		return NULL;
	for (size_t i = 0; i < lists.gl_pathc && !package; i++) {
		AUTO_FREE char *list = file_read_text("%s", lists.gl_pathv[i]);
		const char *name = basename(lists.gl_pathv[i]);

		if (list && lists_file(list, path))
			package = xasprintf(
				"%.*s",
				(int)MIN(strcspn(name, ":"), strlen(name) - strlen(".list")), name);
	}
	globfree(&lists);
	return package;
}

char *debug_package_advice(const char *path)
{
	bool is_systems =
		(text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/")) ||
		text_starts_with(path, "/lib") || text_starts_with(path, "/bin/") ||
		text_starts_with(path, "/sbin/");

	if (!is_systems)
		return xstrdup("build it with -g, and do not strip it");

	AUTO_FREE char *package = find_package(path);
	if (!package)
		return xstrdup("install its -dbgsym or -debuginfo package, or set DEBUGINFOD_URLS");
	if (strcmp(package, "libc6") == 0)
		return xstrdup("install libc6-dbg, or set DEBUGINFOD_URLS");
	return xasprintf("install %s-dbgsym (or its source's -dbg package), or set DEBUGINFOD_URLS",
			 package);
}
