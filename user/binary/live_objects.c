/* The objects of running processes, and what is remembered to find them once those are gone. */
#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "binary/mapped_file.h"
#include "binary/object_set_private.h"
#include "binary/perf_map.h"

enum {
	RECHECK_NS = 10000000, /* how long a file is trusted not to have been overwritten */
	CLOCK_SLACK_SECONDS = 2,
	HUGE_PAGE_BYTES = 2 << 20
};

/* Unrelated processes mostly have the same root and rights, and share one descriptor for them. */
struct shared_view {
	struct file_access *access;
	size_t process_count;
};

struct known_process {
	pid_t pid;
	struct file_access *access; /* the last view that it or an ancestor was seen to have */
	bool is_seen;		    /* /proc has been asked since its fork or exec */

	/* The process is an owner of both objects. */
	struct object *jit;
	bool is_program_sought;
	struct object *program;
	uint64_t program_bias; /* runtime address less object address */
};

static struct shared_view *find_view(const struct object_set *set, const struct file_access *access)
{
	array_for_each(view, set->views)
		if (file_access_equals(view->access, access))
			return view;
	return NULL;
}

/* Returns the copy of the view that the set's processes share. */
static struct file_access *join_view(struct object_set *set, struct file_access *access)
{
	struct shared_view *view = find_view(set, access);

	if (!view) {
		file_access_share_limits(access, set->places.own);
		view = arraddnptr(set->views, 1);
		*view = (struct shared_view){ file_access_share(access), 0 };
	}
	view->process_count++;
	return view->access;
}

static void leave_view(struct object_set *set, const struct file_access *access)
{
	struct shared_view *view = find_view(set, access);

	if (--view->process_count)
		return;
	file_access_free(view->access);
	arrdelswap(set->views, view - set->views);
}

static void change_view(struct object_set *set, struct known_process *known,
			struct file_access *access)
{
	struct file_access *joined = join_view(set, access);

	leave_view(set, known->access);
	known->access = joined;
}

bool live_objects_is_deserted(const struct object_set *set, const struct file_access *access)
{
	if (file_access_shares_root(access, set->places.own))
		return false;
	array_for_each(view, set->views)
		if (file_access_shares_root(access, view->access))
			return false;
	return true;
}

/* Valid until a process is added or removed. */
static struct known_process *known_process(struct object_set *set, pid_t pid)
{
	uint32_t *index = idmap_slot(&set->process_by_pid, pid);

	if (*index == NO_ID) {
		struct known_process process = { pid, .access = join_view(set, set->places.own) };

		*index = arrlenu(set->processes);
		arrput(set->processes, process);
	}
	return &set->processes[*index];
}

/* Brings what is known up to date, if the process is still there. */
static struct live_process *look_at(struct object_set *set, struct known_process *known, pid_t tid)
{
	struct live_process *process = live_process_open(known->pid, tid);

	known->is_seen = true;
	if (process)
		change_view(set, known, process->access);
	return process;
}

static bool is_answer_current(struct object_entry *entry, const struct live_file *file)
{
	if (!entry->object)
		return false;

	/* Another process may give a way to a file that the last did not. */
	const struct elf_file *found = entry->object->body.file;
	if (!found && !entry->is_final)
		return entry->checked_pid == file->pid;
	if (!found)
		return true;

	/* The next container to map the file must not keep the last one's root in use. */
	if (live_objects_is_deserted(entry->object->set, entry->object->body.access))
		return false;

	/* An inode may now hold another program. A build id only may have moved to a new file. */
	uint64_t now_ns = clock_now_ns();
	if ((file->build_id.size || entry->checked_pid == file->pid) &&
	    now_ns - entry->checked_ns < RECHECK_NS)
		return true;
	entry->checked_pid = file->pid;
	entry->checked_ns = now_ns;
	return elf_file_is_intact(found);
}

static struct object_key key_of(struct object_set *set, const struct live_file *file)
{
	struct object_key key = { .origin = ORIGIN_LIVE_FILE };

	if (strcmp(file->path, VDSO_PATH) == 0) {
		key.number = file->start > UINT32_MAX ? 64 : 32;
	} else if (file->build_id.size) {
		key.build_id = build_id_of(file->build_id.bytes, file->build_id.size);
	} else {
		struct known_process *known = known_process(set, file->pid);

		if (!known->is_seen)
			live_process_free(look_at(set, known, file->tid));
		key.device = mapped_file_device(file, known->access);
		key.number = file->inode;
	}
	return key;
}

/* Takes `found`. */
static void answer(struct object_set *set, struct object_entry *entry, const struct live_file *file,
		   const char *path, struct elf_file *found)
{
	struct file_access *access = known_process(set, file->pid)->access;

	entry->checked_pid = file->pid;
	entry->checked_ns = clock_now_ns();
	entry->is_final |= found != NULL;
	if (!found && entry->object && entry->object->info.is_missing)
		return;

	/* The last answer stays open for as long as it has owners. */
	if (entry->object)
		entry->object->entry = NULL;
	entry->object = object_set_add_file(set, path, found, access, &file->build_id);
	entry->object->entry = entry;
	object_release(entry->object);
}

struct object *object_set_live_file(struct object_set *set, const struct live_file *file)
{
	struct object_key key = key_of(set, file);
	struct object_entry *entry = object_set_entry(set, &key, file->path);

	if (!is_answer_current(entry, file)) {
		struct known_process *known = known_process(set, file->pid);
		AUTO(live_process) *process = look_at(set, known, file->tid);
		AUTO_FREE char *path = path_without_deleted(file->path);

		answer(set, entry, file, path,
		       mapped_file_open(file, path, process, known->access, &entry->is_final));
	}
	return entry->object;
}

static void find_program(struct object_set *set, struct known_process *known, pid_t tid)
{
	AUTO(live_process) *process = look_at(set, known, tid);
	struct live_file file = { .pid = known->pid, .tid = tid };
	char path[PATH_MAX] = "";

	if (!process || readlinkat(process->folder_fd, "exe", path, sizeof(path) - 1) < 0)
		return;

	AUTO(elf_file) *program =
		elf_file_open(file_open_proc_link(process->folder_fd, "exe"), path);
	if (!program)
		return;
	uint64_t entry = live_process_entry(process, program->layout.word_size == 4);
	if (!entry)
		return;

	/* Mappings are known by one or the other; the one that is in use gives the same object. */
	struct object_key key = { .build_id = program->build_id, .origin = ORIGIN_LIVE_FILE };
	if (object_set_find_entry(set, &key, path))
		file.build_id = program->build_id;
	file.path = path;
	file.device = program->status.st_dev;
	file.inode = program->status.st_ino;
	known->program_bias = entry - program->layout.header.e_entry;
	known->program = object_set_live_file(set, &file);
	object_hold(known->program);
}

struct object *object_set_live_moved_text(struct object_set *set, const struct live_file *file,
					  uint64_t *file_offset)
{
	struct known_process *known = known_process(set, file->pid);
	struct code_segment code;

	if (!known->is_program_sought)
		find_program(set, known, file->tid);
	known->is_program_sought = true;

	uint64_t addr = file->start - known->program_bias;
	if (!known->program || !object_code_segment(known->program, addr, &code))
		return NULL;

	/* The mapping may have been rounded outward to whole huge pages. */
	uint64_t end = file->end - known->program_bias;
	if (end <= code.addr || addr + code.file_offset < code.addr ||
	    end >= code.addr + code.size + HUGE_PAGE_BYTES)
		return NULL;
	*file_offset = addr - code.addr + code.file_offset;
	return known->program;
}

struct object *object_set_live_jit(struct object_set *set, pid_t pid, pid_t tid)
{
	struct known_process *known = known_process(set, pid);

	if (known->jit)
		return known->jit;

	AUTO(live_process) *process = look_at(set, known, tid);
	struct perf_map_origin origin = { known->access, pid, -1, set->start_time };
	if (process) {
		origin.inner_pid = process->inner_pid;
		origin.owner = process->uid;
		origin.earliest = live_process_start_time(process);
	}
	origin.earliest -= CLOCK_SLACK_SECONDS;

	/* Opened now if it exists: a private /tmp goes away with its last process. */
	struct perf_map *map = perf_map_new(&origin);
	perf_map_open(map);
	known->jit = object_set_add_jit(set, pid, map);
	return known->jit;
}

void object_set_note_fork(struct object_set *set, pid_t parent, pid_t child)
{
	if (parent == child)
		return;
	object_set_note_exit(set, child);

	struct known_process *known = known_process(set, parent);
	if (!known->is_seen)
		live_process_free(look_at(set, known, parent));

	struct file_access *access = known->access;
	change_view(set, known_process(set, child), access);
}

void object_set_note_exec(struct object_set *set, pid_t pid)
{
	struct known_process *known = known_process(set, pid);

	if (known->jit) {
		perf_map_close(known->jit->body.self);
		object_release(known->jit);
	}
	if (known->program)
		object_release(known->program);
	*known = (struct known_process){ pid, .access = known->access };
}

void object_set_note_exit(struct object_set *set, pid_t pid)
{
	uint32_t index = idmap_get(&set->process_by_pid, pid);

	if (index == NO_ID)
		return;
	object_set_note_exec(set, pid);
	leave_view(set, set->processes[index].access);
	*idmap_slot(&set->process_by_pid, arrlast(set->processes).pid) = index;
	idmap_remove(&set->process_by_pid, pid);
	arrdelswap(set->processes, index);
}

void live_objects_clear(struct object_set *set)
{
	array_for_each(view, set->views)
		file_access_free(view->access);
	arrfree(set->views);
	arrfree(set->processes);
	idmap_clear(&set->process_by_pid);
}
