#include "capture/perf_data/recorded_maps.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/runtime/runtime.h"

enum {
	MAX_FILES_NAMED = 5,
};

enum recording_origin {
	ORIGIN_UNKNOWN,
	ORIGIN_HERE,
	ORIGIN_ELSEWHERE,
};

/* What a mapping says of its file, followed by the path. */
struct file_key {
	uint64_t inode;
	struct build_id build_id;
	char path[];
};

struct object_use {
	const struct object_info *object;
	uint64_t visits; /* by stacks and branch records */
	bool lacks_build_id;
};

struct recorded_maps {
	struct object_set *objects;
	const struct perf_header *header;
	enum recording_origin origin; /* of the recording */

	struct file_key *key; /* with room for any path */
	struct intern *keys;
	struct object **object_of_key; /* growable array */
	struct object_use *uses;       /* growable array, by the index of the object */
};

struct recorded_maps *recorded_maps_new(struct object_set *objects,
					const struct perf_header *header)
{
	struct recorded_maps *maps = NEW(struct recorded_maps);
	struct utsname system;

	maps->objects = objects;
	maps->header = header;
	maps->key = xmalloc(sizeof(*maps->key) + UINT16_MAX);
	maps->keys = intern_new();
	if (header->host && uname(&system) == 0)
		maps->origin =
			strcmp(header->host, system.nodename) ? ORIGIN_ELSEWHERE : ORIGIN_HERE;
	return maps;
}

void recorded_maps_free(struct recorded_maps *maps)
{
	if (!maps)
		return;
	free(maps->key);
	intern_free(maps->keys);
	arrfree(maps->object_of_key);
	arrfree(maps->uses);
	free(maps);
}

static struct object_use *use_of(struct recorded_maps *maps, const struct object *object)
{
	const struct object_info *info = object_info(object);

	while (arrlenu(maps->uses) <= info->index)
		arrput(maps->uses, (struct object_use){ 0 });
	maps->uses[info->index].object = info;
	return &maps->uses[info->index];
}

static struct build_id recorded_build_id(const struct recorded_maps *maps,
					 const struct perf_mmap *mmap, const char *path)
{
	const struct perf_header *header = maps->header;

	if (mmap->build_id.size)
		return mmap->build_id;

	uint32_t index = intern_string(header->build_id_paths, path);
	return index < arrlenu(header->build_ids) ? header->build_ids[index]
						  : (struct build_id){ 0 };
}

/* Without a build id, only the host's name and the inode tell whether our file is the one. */
static bool is_local_file(struct recorded_maps *maps, const struct perf_mmap *mmap)
{
	struct stat status;

	if (maps->origin == ORIGIN_ELSEWHERE || !mmap->inode)
		return maps->origin == ORIGIN_HERE;
	if (stat(mmap->path, &status) < 0 || status.st_ino != mmap->inode)
		return false;
	maps->origin = ORIGIN_HERE;
	return true;
}

static struct object *find_file(struct recorded_maps *maps, const struct perf_mmap *mmap)
{
	struct build_id id = recorded_build_id(maps, mmap, mmap->path);

	object_set_note_foreign(maps->objects, !id.size && !is_local_file(maps, mmap));

	struct object *object = object_set_recorded_file(maps->objects, mmap->path, &id);
	if (!id.size && mmap->path[0] == '/')
		use_of(maps, object)->lacks_build_id = true;
	return object;
}

static struct object *file_of(struct recorded_maps *maps, const struct perf_mmap *mmap)
{
	size_t length = strlen(mmap->path);

	maps->key->inode = mmap->inode;
	maps->key->build_id = mmap->build_id;
	memcpy(maps->key->path, mmap->path, length);

	uint32_t index =
		intern_bytes(maps->keys, maps->key, offsetof(struct file_key, path) + length);
	if (index == arrlenu(maps->object_of_key)) {
		struct object *object = find_file(maps, mmap);

		arrput(maps->object_of_key, object);
	}
	return maps->object_of_key[index];
}

static void place_user_code(struct recorded_maps *maps, const struct perf_mmap *mmap, pid_t pid,
			    struct mapping *mapping)
{
	mapping->object = perf_path_is_anonymous(mmap->path) ? NULL : file_of(maps, mmap);
	/* Old kernels give the vDSO its address for an offset. */
	mapping->file_offset = mmap->path[0] == '/' ? mmap->file_offset : 0;

	struct runtime_clue clue = { mmap->path,
				     mapping->object && !object_info(mapping->object)->is_missing };
	const struct runtime *runtime = runtime_of(&clue);
	if (runtime) {
		object_set_note_foreign(maps->objects, maps->origin != ORIGIN_HERE);
		mapping->object = runtime->recorded_object(maps->objects, pid);
		mapping->file_offset = mapping->start;
	}
}

/* Pipe mode gives no build id. Our kernel is the one if host, release and address all agree. */
static struct build_id id_if_running(const struct recorded_maps *maps, uint64_t text_addr)
{
	struct utsname system;
	uint64_t offset;

	if (maps->origin != ORIGIN_HERE || !maps->header->release || uname(&system) < 0 ||
	    strcmp(maps->header->release, system.release) != 0)
		return (struct build_id){ 0 };

	const struct object_info *running =
		object_info(object_set_live_kernel(maps->objects, text_addr, &offset));
	return !offset && strcmp(running->path, KERNEL_PATH) == 0 ? running->build_id
								  : (struct build_id){ 0 };
}

/* The kernel proper is named after a symbol at its start, whose address is given as the offset. */
static void place_kernel_code(struct recorded_maps *maps, const struct perf_mmap *mmap,
			      struct mapping *mapping)
{
	bool is_module = !text_starts_with(mmap->path, PERF_KERNEL_NAME);
	const char *path = is_module ? mmap->path : PERF_KERNEL_NAME;
	struct build_id id = recorded_build_id(maps, mmap, path);

	if (!is_module) {
		if (mmap->file_offset > mapping->start && mmap->file_offset < mapping->end)
			mapping->start = mmap->file_offset;
		/* kptr_restrict hid the address, so no sample can be given a name. */
		if (!mapping->start) {
			mapping->end = UINT64_MAX;
			id.size = 0;
		} else if (!id.size) {
			id = id_if_running(maps, mapping->start);
		}
	} else if (!mapping->start) {
		mapping->end = 0;
	}
	mapping->object = object_set_recorded_kernel(maps->objects, path, &id);
}

bool recorded_maps_follow(struct recorded_maps *maps, const struct perf_mmap *mmap,
			  struct event *event)
{
	struct mapping *mapping = &event->mapping;

	if (!mmap->is_executable || (!mmap->is_kernel && event->task.pid == KERNEL_PID))
		return false;
	*mapping = (struct mapping){ .start = mmap->start };
	if (__builtin_add_overflow(mmap->start, mmap->size, &mapping->end))
		mapping->end = UINT64_MAX;
	if (mmap->is_kernel) {
		event->task.pid = KERNEL_PID;
		place_kernel_code(maps, mmap, mapping);
	} else {
		place_user_code(maps, mmap, event->task.pid, mapping);
	}
	return true;
}

void recorded_maps_note_sample(struct recorded_maps *maps, const struct resolved_sample *sample)
{
	const struct object *last = NULL;

	for (uint32_t i = 0; i < sample->depth + sample->branch_count; i++) {
		const struct object *object =
			i < sample->depth ? sample->frames[i].object
					  : sample->branches[i - sample->depth].to.object;

		if (object != last)
			use_of(maps, object)->visits++;
		last = object;
	}
}

static int compare_most_visited_first(const void *left, const void *right)
{
	const struct object_use *a = left, *b = right;

	return COMPARE(b->visits, a->visits) ?: COMPARE(a->object->index, b->object->index);
}

static void add_note(struct capture_info *info, struct object_use *uses, const char *problem)
{
	size_t count = arrlenu(uses);

	if (!count)
		return;
	array_sort(uses, compare_most_visited_first);

	char *note = xasprintf("%s: %s", problem, uses->object->path);
	for (size_t i = 1; i < MIN(count, MAX_FILES_NAMED + 1); i++) {
		AUTO_FREE char *before = note;

		note = i < MAX_FILES_NAMED ? xasprintf("%s, %s", before, uses[i].object->path)
					   : xasprintf("%s and %zu more", before, count - i);
	}
	arrput(info->notes, note);
}

void recorded_maps_add_notes(const struct recorded_maps *maps, struct capture_info *info)
{
	AUTO_ARRAY struct object_use *missing = NULL;
	AUTO_ARRAY struct object_use *unchecked = NULL;

	array_for_each(use, maps->uses) {
		if (!use->visits || use->object->kind == OBJECT_JIT ||
		    use->object->kind == OBJECT_UNKNOWN)
			continue;
		if (use->object->is_missing)
			arrput(missing, *use);
		else if (use->lacks_build_id)
			arrput(unchecked, *use);
	}
	add_note(info, missing, "missing or changed, so shown as offsets (try --symfs DIR)");
	add_note(info, unchecked, "no build id was recorded, so assumed unchanged");
}
