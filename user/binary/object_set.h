/*
 * Finds the file behind a mapping, makes sure that it is the right one, and keeps the resulting
 * objects. Asking twice for the same code gives the same object, quickly. A look-up never returns
 * NULL: an object whose file cannot be found is marked missing and has no names.
 *
 * An open object keeps its file's disk space in use and its file system mounted. So the objects of
 * live processes have owners, which are mostly mappings, and are closed soon after the last has
 * gone. That never happens behind anyone's back. The set's user asks for each such object, lets all
 * who know it take what they need, and only then closes it:
 *
 *	while ((object = object_set_next_unowned(set))) {
 *		... finish with the object, and forget its address and its index ...
 *		object_set_close(set, object);
 *	}
 *
 * The kernel proper, the unknown object and those of a recording are owned by the set itself. So
 * are live modules and BPF programs, but only for a while after they were last looked up.
 */
#pragma once

#include <sys/types.h>

#include "base/identity.h"
#include "binary/object.h"

/* Where a set looks for files, and what will be wanted of them. */
struct object_search {
	const char *symfs;	     /* NULL, or a folder that stands for the recording's root */
	const char *build_id_cache;  /* perf's, or NULL */
	const struct identity *user; /* whose rights open the paths in a recording; NULL: ours */

	bool expects_lines;	/* an object that is asked for names gets ready for lines too */
	bool skips_line_tables; /* object_source() need name only inlined calls, without lines */
};

/* A mapping of a process on this machine, which may have exited since. */
struct live_file {
	pid_t pid, tid; /* tid is one of its threads, in case the main one has exited */
	uint64_t start, end;
	const char *path;	  /* "[vdso]" too; may end in " (deleted)" */
	const char *link;	  /* in /proc, to what was mapped there soon afterwards; or NULL */
	struct build_id build_id; /* either this or the inode identifies the file */
	dev_t device;
	uint64_t inode;
	uint64_t mapped_ns; /* on CLOCK_MONOTONIC, or 0; a file written since is not the same */
};

struct object_set;

struct object_set *object_set_new(const struct object_search *search);
void object_set_free(struct object_set *set);
DEFINE_AUTO(object_set)

/* Every index is below the count. Where no object has the index now, the result is NULL. */
uint32_t object_set_count(const struct object_set *set);
struct object *object_set_at(const struct object_set *set, uint32_t index);

/*
 * An object that has no owner and is due to be closed, or NULL. A deleted file is due at once. A
 * few of those that still exist are kept for a moment, in case they are mapped again.
 */
struct object *object_set_next_unowned(struct object_set *set);

/*
 * Must follow each such result, before the set is asked for anything else. The one alternative is
 * to hold the object for as long as the set lasts.
 */
void object_set_close(struct object_set *set, struct object *object);

struct object *object_set_unknown(struct object_set *set);

/* While set, no object asks debuginfod, which can take many seconds. */
void object_set_defer_downloads(struct object_set *set, bool is_deferred);

/*
 * A file together with its debug file from debuginfod, or NULL if the servers have none. If the
 * file itself is gone, the debug file stands in for it, and gives names and lines but no code. No
 * source file that is newer than `mtime_ns` then passes for its own.
 */
struct object *object_set_download(struct object_set *set, const char *path,
				   const struct build_id *build_id, uint64_t mtime_ns);

/* Opens the file now, since it may be gone later. */
struct object *object_set_live_file(struct object_set *set, const struct live_file *file);

/*
 * Some programs move their text to anonymous huge pages. If the anonymous mapping `file` lies over
 * its process's program, returns that, and the offset in it of the mapping's start. Else NULL.
 */
struct object *object_set_live_moved_text(struct object_set *set, const struct live_file *file,
					  uint64_t *file_offset);

/* The generated code of a live process, named from its perf map. */
struct object *object_set_live_jit(struct object_set *set, pid_t pid, pid_t tid);

/* A child that is gone before we look is taken to have had its parent's root and rights. */
void object_set_note_fork(struct object_set *set, pid_t parent, pid_t child);

/* The pid ran a new program or ended: what is known of it must not serve its next user. */
void object_set_note_exec(struct object_set *set, pid_t pid);
void object_set_note_exit(struct object_set *set, pid_t pid);

/* Starts reading the running kernel's symbols in the background, so that they are ready sooner. */
void object_set_prefetch_kernel(struct object_set *set);

/* Places an address of the running kernel in the kernel proper, a module or a BPF program. */
struct object *object_set_live_kernel(struct object_set *set, uint64_t runtime_addr,
				      uint64_t *object_addr);

/* While set, what a recording names without a build id is looked for only under --symfs. */
void object_set_note_foreign(struct object_set *set, bool is_foreign);

/* The file that a recording names. `build_id` may be empty. "[vdso]" is found too. */
struct object *object_set_recorded_file(struct object_set *set, const char *path,
					const struct build_id *build_id);
struct object *object_set_recorded_jit(struct object_set *set, pid_t pid);

/* "[kernel.kallsyms]" or a module's path; named from this machine only if the build ids agree. */
struct object *object_set_recorded_kernel(struct object_set *set, const char *path,
					  const struct build_id *build_id);
