#include "analysis/diff/line_map.h"

#include <dlfcn.h>
#include <git2.h>
#include <stdio.h>
#include <string.h>

#include "base/library.h"

#define STRING(token) #token
#define SONAME(major, minor) "libgit2.so." STRING(major) "." STRING(minor)
#define LIBGIT2_SONAME SONAME(LIBGIT2_VER_MAJOR, LIBGIT2_VER_MINOR)

enum {
	LINE_BYTES = 9, /* a hash in hex, and a newline */
	REPEATED = NO_ID - 1,
};

struct line_mapper {
	struct line_map *map;
	const struct line_hashes *files;
	uint32_t edit_count;
};

static char *as_text(struct line_hashes file)
{
	char *text = xmalloc(file.count * LINE_BYTES + 1);

	for (size_t i = 0; i < file.count; i++)
		snprintf(text + i * LINE_BYTES, LINE_BYTES + 1, "%08x\n", file.hashes[i]);
	return text;
}

static int note_hunk(UNUSED const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
	struct line_mapper *mapper = context;

	for (int i = 0; i < hunk->old_lines; i++)
		mapper->map->edits[0][hunk->old_start - 1 + i] = mapper->edit_count;
	for (int i = 0; i < hunk->new_lines; i++)
		mapper->map->edits[1][hunk->new_start - 1 + i] = mapper->edit_count;
	mapper->edit_count++;
	return 0;
}

/*
 * libgit2 brings in TLS and SSH, so it is loaded only now. Patience anchors on lines that occur
 * once, which keeps the braces and declarations of one function from pairing with another's.
 */
static int find_edits(struct line_mapper *mapper, struct error *err)
{
	const struct line_hashes *files = mapper->files;
	git_diff_options options = { .version = GIT_DIFF_OPTIONS_VERSION,
				     .flags = GIT_DIFF_PATIENCE | GIT_DIFF_FORCE_TEXT };
	void *library = dlopen(LIBGIT2_SONAME, RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		return error_set(err, "comparing edited sources needs libgit2: %s", dlerror());

	AUTO_FREE char *old = as_text(files[0]);
	AUTO_FREE char *new = as_text(files[1]);
	int status = LIBRARY_CALL(library, git_libgit2_init);
	if (status >= 0)
		status = LIBRARY_CALL(library, git_diff_buffers, old, files[0].count * LINE_BYTES,
				      NULL, new, files[1].count * LINE_BYTES, NULL, &options, NULL,
				      NULL, note_hunk, NULL, mapper);
	dlclose(library);
	return status < 0 ? error_set(err, "libgit2 could not compare two source files") : 0;
}

static void link_lines(struct line_map *map, size_t old, size_t new)
{
	map->partners[0][old] = new;
	map->partners[1][new] = old;
}

static void link_unedited(struct line_map *map, const struct line_hashes *files)
{
	for (size_t old = 0, new = 0; old < files[0].count &&new < files[1].count;) {
		if (map->edits[0][old] != NO_ID)
			old++;
		else if (map->edits[1][new] != NO_ID)
			new ++;
		else
			link_lines(map, old++, new ++);
	}
}

static bool can_link(const struct line_map *map, const struct line_hashes *files, size_t old,
		     size_t new)
{
	return old < files[0].count && new < files[1].count && map->partners[0][old] == NO_ID &&
	       map->partners[1][new] == NO_ID &&files[0].hashes[old] == files[1].hashes[new];
}

/* A diff sees a moved function as removed and added. Its unique lines show where it went. */
static void link_moved(struct line_map *map, const struct line_hashes *files)
{
	AUTO_IDMAP struct idmap places = { 0 };

	for (int side = 0; side < 2; side++) {
		for (size_t i = 0; i < files[side].count; i++) {
			uint32_t *place =
				idmap_slot(&places, idmap_pair(side, files[side].hashes[i]));

			*place = *place == NO_ID ? i : REPEATED;
		}
	}
	for (size_t old = 0; old < files[0].count; old++) {
		size_t new = idmap_get(&places, idmap_pair(1, files[0].hashes[old]));

		if (idmap_get(&places, idmap_pair(0, files[0].hashes[old])) != old ||
		    !can_link(map, files, old, new))
			continue;
		for (size_t i = 0; can_link(map, files, old + i, new + i); i++)
			link_lines(map, old + i, new + i);
		for (size_t i = 1; can_link(map, files, old - i, new - i); i++)
			link_lines(map, old - i, new - i);
	}
}

int line_map_init(struct line_map *map, const struct line_hashes files[2], struct error *err)
{
	bool are_equal =
		files[0].count == files[1].count &&
		memcmp(files[0].hashes, files[1].hashes, files[0].count * sizeof(uint32_t)) == 0;

	for (int side = 0; side < 2; side++) {
		map->partners[side] = ids_new(files[side].count);
		map->edits[side] = ids_new(files[side].count);
	}
	if (!are_equal && find_edits(&(struct line_mapper){ map, files, 0 }, err) < 0)
		return -1;
	link_unedited(map, files);
	if (!are_equal)
		link_moved(map, files);
	return 0;
}

void line_map_clear(struct line_map *map)
{
	for (int side = 0; side < 2; side++) {
		free(map->partners[side]);
		free(map->edits[side]);
	}
}
