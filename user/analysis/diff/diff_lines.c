#include "analysis/diff/diff_lines.h"

#include <string.h>
#include <xxhash.h>

#include "analysis/diff/line_map.h"
#include "symbolize/source.h"

struct file {
	const char *path;
	uint32_t path_id;
	uint32_t *frames; /* growable array of those that lie in it */
	uint32_t partner; /* files of the other side, or none */
};

struct file_mapper {
	const struct diff *diff;
	const struct identity *user;
	struct diff_lines *lines;
	struct file *files[SIDE_COUNT];
};

static struct file *list_files(const struct profile *profile)
{
	AUTO_IDMAP struct idmap by_path = { 0 };
	struct file *files = NULL;

	array_for_each(frame, profile->frames) {
		if (!frame->file || !frame->line)
			continue;

		uint32_t *index = idmap_slot(&by_path, frame->file);
		if (!files || *index == NO_ID) {
			*index = arrlenu(files);
			arrput(files, ((struct file){ profile_string(profile, frame->file),
						      frame->file, .partner = NO_ID }));
		}
		arrput(files[*index].frames, frame - profile->frames);
	}
	return files;
}

/* A hash of a path's last few parts; with 0, of all of it. */
static uint64_t hash_tail(const char *path, int parts)
{
	const char *start = parts ? path + strlen(path) : path;

	while (start > path && (start[-1] != '/' || --parts))
		start--;
	return XXH3_64bits(start, strlen(start));
}

/* A file that was renamed is known by a function in it. */
static uint64_t hash_first_function(const struct diff_side *side, const struct file *file)
{
	uint32_t first = NO_ID;

	array_for_each(frame, file->frames)
		first = MIN(first, side->pair_of_function[side->profile->frames[*frame].function]);
	return first;
}

/* With negative `parts`, by function. */
static void pair_files(struct file_mapper *mapper, int parts)
{
	AUTO_IDMAP struct idmap waiting = { 0 };

	for_each_side(side) {
		array_for_each(file, mapper->files[side]) {
			if (file->partner != NO_ID)
				continue;

			uint32_t index = file - mapper->files[side];
			uint32_t *old = idmap_slot(
				&waiting,
				parts < 0 ? hash_first_function(&mapper->diff->sides[side], file)
					  : hash_tail(file->path, parts));
			if (side == OLD) {
				*old = index;
			} else if (*old != NO_ID && mapper->files[OLD]) {
				file->partner = *old;
				mapper->files[OLD][*old].partner = index;
				*old = NO_ID;
			}
		}
	}
}

/* The tree may have been anywhere when it was built, so tries ever shorter ends of the path. */
static struct source *open_in_tree(const char *tree, const char *path, const struct identity *user)
{
	for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
		AUTO_FREE char *candidate = xasprintf("%s/%s", tree, tail);
		struct source *source = source_open(candidate, user);

		if (source)
			return source;
	}
	return NULL;
}

/* A tree that the user named outranks the profile. Sets `source` to what the result borrows. */
static struct line_hashes hashes_of(const struct file_mapper *mapper, enum side side,
				    const struct file *file, struct source **source)
{
	const struct profile *profile = mapper->diff->sides[side].profile;
	const char *tree = mapper->diff->options.source_dirs[side];

	*source = tree ? open_in_tree(tree, file->path, mapper->user) : NULL;
	if (*source)
		return (struct line_hashes){ (*source)->hashes, arrlenu((*source)->hashes) };

	const struct source_file *saved = profile_source_file(profile, file->path_id);
	if (!saved)
		return (struct line_hashes){ 0 };
	return (struct line_hashes){ profile->line_hashes + saved->first_hash, saved->line_count };
}

static void set_fates(struct file_mapper *mapper, enum side side, const struct file *file,
		      struct line_hashes text, const struct line_map *map)
{
	const struct diff_side *from = &mapper->diff->sides[side];
	uint32_t new_file = side == OLD ? file->partner : file - mapper->files[NEW];

	for (uint32_t line = 0; line < text.count; line++)
		if (map->partners[side][line] == NO_ID && text.hashes[line])
			*idmap_slot(&mapper->lines->edited[side],
				    idmap_pair(file->path_id, line + 1)) = 0;
	array_for_each(id, file->frames) {
		const struct frame *frame = &from->profile->frames[*id];
		uint32_t line = frame->line - 1;

		if (line >= text.count)
			continue;

		bool is_edited = map->partners[side][line] == NO_ID;
		uint32_t new_line = side == OLD ? map->partners[OLD][line] : line;
		uint32_t key[] = { new_file, from->pair_of_function[frame->function], is_edited,
				   is_edited ? map->edits[side][line] : new_line };
		mapper->lines->fates[side][*id] =
			(struct line_fate){ XXH3_64bits(key, sizeof(key)) | 1, text.hashes[line],
					    is_edited };
	}
}

static int map_file(struct file_mapper *mapper, const struct file *old, const struct file *new,
		    struct error *err)
{
	AUTO(source) *old_source = NULL;
	AUTO(source) *new_source = NULL;
	AUTO_LINE_MAP struct line_map map = { 0 };
	struct line_hashes texts[] = { hashes_of(mapper, OLD, old, &old_source),
				       hashes_of(mapper, NEW, new, &new_source) };

	if (!texts[OLD].count || !texts[NEW].count)
		return 0;
	if (line_map_init(&map, texts, err) < 0)
		return -1;
	set_fates(mapper, OLD, old, texts[OLD], &map);
	set_fates(mapper, NEW, new, texts[NEW], &map);
	return 0;
}

int diff_lines_new(const struct diff *diff, const struct identity *user, struct diff_lines **out,
		   struct error *err)
{
	static const int passes[] = { 0, 3, 2, 1, -1 };
	AUTO(diff_lines) *lines = NEW(struct diff_lines);
	struct file_mapper mapper = { .diff = diff, .user = user, .lines = lines };
	int status = 0;

	for_each_side(side) {
		const struct profile *profile = diff->sides[side].profile;

		lines->fates[side] = xcalloc(arrlenu(profile->frames), sizeof(struct line_fate));
		mapper.files[side] = list_files(profile);
	}
	for (size_t i = 0; i < ARRAY_SIZE(passes); i++)
		pair_files(&mapper, passes[i]);
	array_for_each(new, mapper.files[NEW])
		if (status == 0 && new->partner != NO_ID && mapper.files[OLD])
			status = map_file(&mapper, &mapper.files[OLD][new->partner], new, err);
	for_each_side(side) {
		array_for_each(file, mapper.files[side])
			arrfree(file->frames);
		arrfree(mapper.files[side]);
	}
	if (status == 0)
		*out = TAKE(lines);
	return status;
}

void diff_lines_free(struct diff_lines *lines)
{
	if (!lines)
		return;
	for_each_side(side) {
		free(lines->fates[side]);
		idmap_clear(&lines->edited[side]);
	}
	free(lines);
}
