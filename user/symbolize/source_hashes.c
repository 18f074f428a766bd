#include "symbolize/source_hashes.h"

#include <string.h>

#include "symbolize/source.h"

enum {
	MAX_HASHED_LINES = 4 << 20
};

struct wanted_source {
	uint32_t path;
	struct object *binary; /* the oldest that uses it */
};

struct source_hashes {
	struct profile *profile;
	struct idmap row_by_path;
	size_t first_own_row;

	struct wanted_source *wanted;
	struct idmap wanted_by_path;
};

struct source_hashes *source_hashes_new(struct profile *profile)
{
	struct source_hashes *hashes = NEW(struct source_hashes);

	hashes->profile = profile;
	hashes->first_own_row = arrlenu(profile->source_files);
	array_for_each(file, profile->source_files)
		*idmap_slot(&hashes->row_by_path, file->path) = file - profile->source_files;
	return hashes;
}

void source_hashes_free(struct source_hashes *hashes)
{
	if (!hashes)
		return;
	idmap_clear(&hashes->row_by_path);
	arrfree(hashes->wanted);
	idmap_clear(&hashes->wanted_by_path);
	free(hashes);
}

void source_hashes_want(struct source_hashes *hashes, struct object *binary, uint32_t frame)
{
	for (; frame != NO_ID; frame = hashes->profile->frames[frame].caller) {
		uint32_t path = hashes->profile->frames[frame].file;

		if (!path)
			continue;

		uint32_t *index = idmap_slot(&hashes->wanted_by_path, path);
		if (*index == NO_ID) {
			*index = arrlenu(hashes->wanted);
			arrput(hashes->wanted, ((struct wanted_source){ path, binary }));
		} else if (object_info(binary)->mtime_ns <
			   object_info(hashes->wanted[*index].binary)->mtime_ns) {
			hashes->wanted[*index].binary = binary;
		}
	}
}

/* NULL unless the file has lines, and has not been written since its binary was. */
static struct source *read_as_built(const struct profile *profile, const struct wanted_source *file)
{
	AUTO_FD int fd = object_open_file(file->binary, profile_string(profile, file->path));
	AUTO(source) *source = source_read(fd);

	if (!source || !source->hashes || source->mtime_ns > object_info(file->binary)->mtime_ns)
		return NULL;
	return TAKE(source);
}

/* A file that cannot be vouched for gets a row too, so that no later hash passes for its own. */
static void add_file(struct profile *profile, const struct wanted_source *file)
{
	AUTO(source) *source = read_as_built(profile, file);
	struct source_file row = { file->path, arrlenu(profile->line_hashes), 0 };

	if (source && row.first_hash + arrlenu(source->hashes) <= MAX_HASHED_LINES) {
		row.line_count = arrlenu(source->hashes);
		memcpy(arraddnptr(profile->line_hashes, row.line_count), source->hashes,
		       row.line_count * sizeof(*source->hashes));
	}
	arrput(profile->source_files, row);
}

/* The file may have been edited between the builds of two binaries. */
static void confirm_file(struct profile *profile, const struct wanted_source *file,
			 struct source_file *row)
{
	AUTO(source) *source = row->line_count ? read_as_built(profile, file) : NULL;

	if (!source || arrlenu(source->hashes) != row->line_count ||
	    memcmp(source->hashes, &profile->line_hashes[row->first_hash],
		   row->line_count * sizeof(*source->hashes)) != 0)
		row->line_count = 0;
}

void source_hashes_take(struct source_hashes *hashes)
{
	struct profile *profile = hashes->profile;

	array_for_each(file, hashes->wanted) {
		uint32_t *row = idmap_slot(&hashes->row_by_path, file->path);

		if (*row == NO_ID) {
			*row = arrlenu(profile->source_files);
			add_file(profile, file);
		} else if (*row >= hashes->first_own_row) {
			confirm_file(profile, file, &profile->source_files[*row]);
		}
	}
	arrclear(hashes->wanted);
	idmap_clear(&hashes->wanted_by_path);
}
