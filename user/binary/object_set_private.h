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

/* The answer to a look-up. */
struct object_entry {
	struct object *object; /* NULL until it has been looked for */
	uint64_t checked_ns;
	pid_t checked_pid;
	bool is_final; /* the file was found, but is not ELF */
};

struct object_set {
	struct object **objects;
	struct object *unknown;
	struct intern *keys; /* whose ids are the entries' indexes */
	struct object_entry *entries;
	char *key_buffer;
	bool has_too_many_files;
	time_t start_time;

	struct debug_places places;
	struct file_access *recorded; /* opens the paths in a recording */
	bool is_foreign;	      /* the recording is another machine's */

	struct known_process *processes; /* growable array, without gaps */
	struct idmap process_by_pid;
	struct file_access *last_access;

	struct kernel_state *kernel;
};

/* Valid until the next call. */
struct object_entry *object_set_entry(struct object_set *set, const struct object_key *key,
				      const char *path);

struct object *object_set_add(struct object_set *set, const char *path,
			      const struct object_body *body);

/* Takes `file`; if that is NULL, the object is a missing one with the build id `id`. */
struct object *object_set_add_file(struct object_set *set, const char *path, struct elf_file *file,
				   struct file_access *access, const struct build_id *id);

struct perf_map;
struct object *object_set_add_jit(struct object_set *set, pid_t pid, struct perf_map *map);

void live_objects_clear(struct object_set *set);
void kernel_objects_clear(struct object_set *set);
