#include "binary/dwarf/debug_file.h"

#include <zlib.h>

#include "base/reader.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define SHARED_LINK_SECTION ".gnu_debugaltlink"

static struct elf_file *keep_if_built_as(struct elf_file *candidate, const struct build_id *id)
{
	AUTO(elf_file) *file = candidate;

	return file && build_id_matches(&file->build_id, id) ? TAKE(file) : NULL;
}

struct elf_file *debug_file_open(const struct file_access *access, const char *path,
				 const struct build_id *id)
{
	return keep_if_built_as(elf_file_open(file_access_open(access, path), path), id);
}

struct elf_file *debug_file_in_folder(const struct file_access *access, const char *folder,
				      const struct build_id *id, const char *suffix)
{
	if (!folder || !id->size)
		return NULL;

	AUTO_FREE char *path = build_id_path(id, folder, suffix);
	return debug_file_open(access, path, id);
}

static struct elf_file *find_by_id(const struct debug_search *search, const struct build_id *id)
{
	const struct debug_places *places = search->places;

	return debug_file_in_folder(search->access, DEBUG_FOLDER, id, ".debug") ?:
	       debug_file_in_folder(places->own, DEBUG_FOLDER, id, ".debug") ?:
	       debug_file_in_folder(places->own, places->build_id_cache, id, "/debug");
}

static bool is_linked_file(const struct elf_file *candidate, const struct elf_file *file,
			   uint32_t checksum)
{
	if (candidate->status.st_ino == file->status.st_ino &&
	    candidate->status.st_dev == file->status.st_dev)
		return false;
	if (file->build_id.size && candidate->build_id.size)
		return build_id_matches(&candidate->build_id, &file->build_id);
	return crc32_z(0, candidate->bytes, candidate->size) == checksum;
}

static struct reader link_section(const struct elf_file *file, const char *name)
{
	struct elf_section section;

	if (!elf_file_find_section(file, name, &section))
		return reader_of(NULL, 0);
	return reader_of(section.bytes, section.header.sh_size);
}

static struct elf_file *find_by_link(const struct debug_search *search, const struct elf_file *file)
{
	static const struct {
		const char *before, *after; /* the object's own folder */
	} folders[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };
	struct reader in = link_section(file, ".gnu_debuglink");
	const char *name = reader_string(&in);

	reader_bytes(&in, reader_left(&in) % 4);
	uint32_t checksum = reader_u32(&in);
	if (in.failed)
		return NULL;

	AUTO_FREE char *folder = path_beside(file->path, "");
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *path =
			xasprintf("%s%s%s%s", folders[i].before, folder, folders[i].after, name);
		AUTO(elf_file) *found = elf_file_open(file_access_open(search->access, path), path);

		if (found && is_linked_file(found, file, checksum))
			return TAKE(found);
	}
	return NULL;
}

struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *file)
{
	return find_by_id(search, &file->build_id) ?: find_by_link(search, file);
}

bool debug_file_has_shared(const struct elf_file *file)
{
	struct elf_section link;

	return elf_file_find_section(file, SHARED_LINK_SECTION, &link);
}

struct elf_file *debug_file_find_shared(const struct debug_search *search,
					const struct elf_file *file, bool may_download)
{
	struct reader in = link_section(file, SHARED_LINK_SECTION);
	const char *name = reader_string(&in);

	if (!name)
		return NULL;

	/* Fedora's links are relative to where a debug file lies, not to its build-id link. */
	const char *in_dwz_folder = strstr(name, "/.dwz/");
	struct build_id id = build_id_of(in.at, reader_left(&in));
	AUTO_FREE char *path = path_beside(file->path, name);
	AUTO_FREE char *installed = xasprintf(DEBUG_FOLDER "%s", in_dwz_folder ?: "");
	return debug_file_open(search->access, path, &id) ?: find_by_id(search, &id) ?:
	       debug_file_open(search->access, installed, &id) ?:
	       debug_file_open(search->places->own, installed, &id) ?:
	       (may_download ? debug_file_download(search->places, &id) : NULL);
}

struct elf_file *debug_file_download(struct debug_places *places, const struct build_id *id)
{
	return keep_if_built_as(elf_file_open(debuginfod_fetch(&places->servers, id), ""), id);
}
