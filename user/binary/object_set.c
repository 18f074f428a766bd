/* The set, and the objects of recordings. Live processes and kernels have their own files. */
#include "binary/object_set_private.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/array.h"
#include "base/log.h"
#include "binary/mapped_file.h"
#include "binary/perf_map.h"

enum {
	/* Each open file takes up to two of the 65,530 mappings that a process may have. */
	MAX_DESCRIPTORS = 24000,
	SPARE_DESCRIPTORS = 64
};

struct object_set *object_set_new(const struct object_search *search)
{
	struct object_set *set = NEW(struct object_set);

	set->start_time = time(NULL);
	set->places.expects_lines = search->expects_lines;
	set->places.skips_line_tables = search->skips_line_tables;
	set->places.own = file_access_at("/", search->user);
	if (file_access_open(set->places.own, "") < 0 && (errno == ENOSYS || errno == EPERM))
		log_note(
			"no binary can be read safely, so none gets names: openat2() is not available");
	if (search->build_id_cache)
		set->places.build_id_cache = realpath(search->build_id_cache, NULL);
	set->recorded = search->symfs ? file_access_at(search->symfs, search->user)
				      : file_access_share(set->places.own);
	file_access_share_limits(set->recorded, set->places.own);
	return set;
}

void object_set_free(struct object_set *set)
{
	if (!set)
		return;
	live_objects_clear(set);
	array_for_each(object, set->objects)
		if (*object)
			object_free(*object);
	kernel_objects_clear(set);
	arrfree(set->objects);
	arrfree(set->free_indexes);
	arrfree(set->unowned);
	tdestroy(set->entries, free);
	file_access_free(set->recorded);
	file_access_free(set->places.own);
	free(set->places.build_id_cache);
	debuginfod_clear(&set->places.servers);
	free(set);
}

uint32_t object_set_count(const struct object_set *set)
{
	return arrlenu(set->objects);
}

struct object *object_set_at(const struct object_set *set, uint32_t index)
{
	return set->objects[index];
}

static int compare_entries(const void *left, const void *right)
{
	const struct object_entry *a = left, *b = right;

	return memcmp(&a->key, &b->key, sizeof(a->key)) ?: strcmp(a->path, b->path);
}

struct object_entry *object_set_find_entry(struct object_set *set, const struct object_key *key,
					   const char *path)
{
	struct object_entry wanted = { .key = *key, .path = path };
	struct object_entry **found = tfind(&wanted, &set->entries, compare_entries);

	return found ? *found : NULL;
}

struct object_entry *object_set_entry(struct object_set *set, const struct object_key *key,
				      const char *path)
{
	struct object_entry *entry = object_set_find_entry(set, key, path);
	size_t path_size = strlen(path) + 1;

	if (entry)
		return entry;
	entry = xmalloc(sizeof(*entry) + path_size);
	*entry = (struct object_entry){ .key = *key, .path = memcpy(entry + 1, path, path_size) };
	if (!tsearch(entry, &set->entries, compare_entries))
		abort(); /* only for want of memory */
	return entry;
}

struct object *object_set_add(struct object_set *set, const char *path,
			      const struct object_body *body)
{
	struct object *object = object_new(path, body);

	object->set = set;
	object->has_own_mount =
		body->file && !file_access_shares_mount(body->access, body->file->fd);
	object->owners = 1;
	object->info.serial = ++set->last_serial;
	object->info.index = arrlenu(set->free_indexes) ? arrpop(set->free_indexes)
							: arraddnindex(set->objects, 1);
	return set->objects[object->info.index] = object;
}

void object_set_close(struct object_set *set, struct object *object)
{
	if (object->entry) {
		tdelete(object->entry, &set->entries, compare_entries);
		free(object->entry);
	}
	set->objects[object->info.index] = NULL;
	arrput(set->free_indexes, object->info.index);
	object_free(object);
}

struct object *object_set_unknown(struct object_set *set)
{
	if (!set->unknown)
		set->unknown = object_set_add(set, "[unknown]",
					      &(struct object_body){ .kind = OBJECT_UNKNOWN });
	return set->unknown;
}

/* Descriptors are handed out lowest first. The last few are left for saving the profile. */
static bool may_keep_open(struct object_set *set, int fd)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if ((rlim_t)fd + SPARE_DESCRIPTORS < MIN(limit.rlim_cur, MAX_DESCRIPTORS))
		return true;
	if (!set->has_too_many_files)
		log_note("%d files are open, which is the limit: further binaries get no names",
			 fd);
	set->has_too_many_files = true;
	return false;
}

struct object *object_set_add_file(struct object_set *set, const char *path, struct elf_file *file,
				   struct file_access *access, const struct build_id *id)
{
	struct object_body body = { .kind = OBJECT_FILE, .build_id = *id };

	if (file && may_keep_open(set, file->fd))
		body = elf_object_body(file, access, &set->places);
	else
		elf_file_free(file);
	return object_set_add(set, path, &body);
}

void object_set_note_foreign(struct object_set *set, bool is_foreign)
{
	set->is_foreign = is_foreign;
}

/* Whether a recorded path alone is enough to find a file by. */
static bool are_paths_trusted(const struct object_set *set)
{
	return !set->is_foreign || set->recorded != set->places.own;
}

static struct elf_file *find_recorded_vdso(const struct object_set *set, const struct build_id *id)
{
	AUTO(elf_file) *own = mapped_file_own_vdso();

	if (own && (id->size ? build_id_matches(&own->build_id, id) : !set->is_foreign))
		return TAKE(own);
	return debug_file_in_folder(set->places.own, set->places.build_id_cache, id, "/vdso");
}

static struct elf_file *find_recorded_file(const struct object_set *set, const char *path,
					   const struct build_id *id)
{
	const struct debug_places *places = &set->places;

	if (strcmp(path, VDSO_PATH) == 0)
		return find_recorded_vdso(set, id);
	if (!id->size && !are_paths_trusted(set))
		return NULL;
	if (!id->size)
		return elf_file_open(file_access_open(set->recorded, path), path);

	/* perf's cache once kept the file itself where it now keeps a folder. */
	struct elf_file *file =
		debug_file_open(set->recorded, path, id) ?:
		debug_file_in_folder(places->own, places->build_id_cache, id, "/elf") ?:
		debug_file_in_folder(places->own, places->build_id_cache, id, "") ?:
		debug_file_in_folder(set->recorded, "/usr/lib", id, "") ?:
		debug_file_open(places->own, path, id);
	if (file) {
		/* Its debug link is relative to where it was, not to where it was found. */
		free(file->path);
		file->path = xstrdup(path);
	}
	return file;
}

struct object *object_set_recorded_file(struct object_set *set, const char *path,
					const struct build_id *build_id)
{
	struct object_key key = { .build_id = build_id_of(build_id->bytes, build_id->size),
				  .origin = ORIGIN_RECORDED_FILE,
				  .is_foreign = set->is_foreign && !build_id->size };
	struct object_entry *entry = object_set_entry(set, &key, path);

	if (!entry->object) {
		AUTO_FREE char *plain = path_without_deleted(path);

		entry->object =
			object_set_add_file(set, plain, find_recorded_file(set, plain, build_id),
					    set->recorded, build_id);
	}
	return entry->object;
}

void object_set_defer_downloads(struct object_set *set, bool is_deferred)
{
	set->places.servers.is_deferred = is_deferred;
}

struct object *object_set_download(struct object_set *set, const char *path,
				   const struct build_id *build_id, uint64_t mtime_ns)
{
	AUTO(elf_file) *debug_file = debug_file_download(&set->places, build_id);

	if (!debug_file)
		return NULL;

	struct elf_file *file = find_recorded_file(set, path, build_id) ?: TAKE(debug_file);
	struct object *object = object_set_add_file(set, path, file, set->recorded, build_id);

	if (!debug_file) {
		object->info.is_stand_in = true;
		object->info.mtime_ns = mtime_ns;
	}
	/* The file finds the download in debuginfod's cache. */
	object_finish(object);
	return object;
}

static bool find_jit_symbol(void *map, uint64_t addr, struct symbol *out)
{
	return perf_map_find(map, addr, out);
}

static void finish_jit(void *map)
{
	perf_map_update(map);
}

static void free_jit(void *map)
{
	perf_map_free(map);
}

struct object *object_set_add_jit(struct object_set *set, pid_t pid, struct perf_map *map)
{
	static const struct object_operations operations = { .symbol = find_jit_symbol,
							     .finish = finish_jit,
							     .free = free_jit };
	struct object_body body = { .kind = OBJECT_JIT, .operations = &operations, .self = map };
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", pid);
	struct object *object = object_set_add(set, path, &body);

	/* One name for all, so that runs with different pids can be compared and merged. */
	object->info.name = "[jit]";
	return object;
}

struct object *object_set_recorded_jit(struct object_set *set, pid_t pid)
{
	struct object_key key = { .number = pid,
				  .origin = ORIGIN_RECORDED_JIT,
				  .is_foreign = set->is_foreign };
	struct object_entry *entry = object_set_entry(set, &key, "");

	if (!entry->object) {
		struct perf_map_origin origin = { set->recorded, pid, -1, 0 };
		struct perf_map *map = perf_map_new(are_paths_trusted(set) ? &origin : NULL);

		perf_map_close(map);
		entry->object = object_set_add_jit(set, pid, map);
	}
	return entry->object;
}
