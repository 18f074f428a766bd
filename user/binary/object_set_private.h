/* What the files that find objects share. Not for other folders. */
#pragma once

#include "base/idmap.h"
#include "binary/elf_object.h"
#include "binary/object_set.h"

/* What a look-up asks for. With the path, it is all that tells one object from another. */
struct object_key {
	uint64_t device, number; /* the number is an inode, a pid or a runtime address */
	struct build_id build_id;
	uint8_t origin; /* enum object_origin */
	bool is_foreign;
	uint8_t zero;
};

enum object_origin {
	ORIGIN_LIVE_FILE,
	ORIGIN_LIVE_KERNEL,
	ORIGIN_RECORDED_FILE,
	ORIGIN_RECORDED_JIT,
	ORIGIN_RECORDED_KERNEL,
};

/* A look-up and its answer. It lasts until the object that answers it is closed. */
struct object_entry {
	struct object_key key;
	const char *path;
	struct object *object; /* NULL until it has been looked for */
	uint64_t checked_ns;
	pid_t checked_pid;
	bool is_final; /* the file was found, but is not ELF */
};

struct object_set {
	struct object **objects; /* by index, with NULL where one was closed */
	uint32_t *free_indexes;
	uint32_t last_serial;
	struct object **unowned; /* oldest first; some may have found a new owner since */
	struct object *unknown;
	void *entries; /* a tree for tsearch() */
	bool has_too_many_files;
	time_t start_time;

	struct debug_places places;
	struct file_access *recorded; /* opens the paths in a recording */
	bool is_foreign;	      /* the recording is another machine's */

	struct known_process *processes; /* growable array, without gaps */
	struct idmap process_by_pid;
	struct shared_view *views; /* growable array of those that the processes have */

	struct kernel_state *kernel;
};

/* NULL if that has not been asked for. */
struct object_entry *object_set_find_entry(struct object_set *set, const struct object_key *key,
					   const char *path);

/* Makes the entry if need be. The caller must then see that it has an object. */
struct object_entry *object_set_entry(struct object_set *set, const struct object_key *key,
				      const char *path);

/* Each new object starts with one owner. That is the set, unless its maker releases it. */
struct object *object_set_add(struct object_set *set, const char *path,
			      const struct object_body *body);

/* Takes `file`; if that is NULL, the object is a missing one with the build id `id`. */
struct object *object_set_add_file(struct object_set *set, const char *path, struct elf_file *file,
				   struct file_access *access, const struct build_id *id);

struct perf_map;
struct object *object_set_add_jit(struct object_set *set, pid_t pid, struct perf_map *map);

/* Whether the view's root is neither ours nor that of any process that is still known. */
bool live_objects_is_deserted(const struct object_set *set, const struct file_access *access);

void live_objects_clear(struct object_set *set);
void kernel_objects_clear(struct object_set *set);
