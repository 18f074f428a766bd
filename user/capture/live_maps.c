#include "capture/live_maps.h"

#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "process/maps_parser.h"
#include "process/procfs.h"

enum {
	HUGE_PAGE_BYTES = 2 << 20,
	COMPARED_BYTES = 256
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/anon_hugepage", "/dev/zero", "/SYSV" };

	if (path[0] != '/')
		return strcmp(path, "[vdso]") != 0;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return false;
}

static struct object *file_of(struct object_set *objects, struct task_id task,
			      const struct perf_mmap *mmap)
{
	struct live_file file = {
		.pid = task.pid,
		.tid = task.tid,
		.start = mmap->start,
		.end = mmap->start + mmap->size,
		.path = mmap->path,
		.build_id = mmap->build_id,
		.device = makedev(mmap->major, mmap->minor),
		.inode = mmap->inode,
	};

	return object_set_live_file(objects, &file);
}

static struct mapping mapping_of(struct object_set *objects, struct task_id task,
				 const struct perf_mmap *mmap)
{
	struct mapping mapping = { mmap->start, mmap->start + mmap->size, mmap->file_offset, NULL };

	if (!is_anonymous(mmap->path)) {
		mapping.object = file_of(objects, task, mmap);
		/* A runtime that maps its code twice, to write and to run it, keeps it in a memfd.
		 */
		if (!starts_with(mmap->path, "/memfd:") || !object_info(mapping.object)->is_missing)
			return mapping;
	}
	mapping.file_offset = mapping.start;
	mapping.object = object_set_live_jit(objects, task.pid, task.tid);
	return mapping;
}

/*
 * Some programs copy their code to anonymous huge pages at the same address. If `mapping` lies over
 * the code of `loaded`, and holds that code, makes it a mapping of that file again.
 */
static void recognise_moved_code(struct mapping *mapping, const struct mapping *loaded, pid_t tid,
				 bool may_be_filling)
{
	uint64_t bias = loaded->start - mapping_object_address(loaded, loaded->start);
	uint64_t start = mapping->start - bias, end = mapping->end - bias;
	struct code_segment segment;

	if (!object_code_segment(loaded->object, start, &segment) || segment.addr >= end)
		return;

	uint64_t first = MAX(start, segment.addr), last = MIN(end, segment.addr + segment.size);
	uint64_t middle = first + (last - first) / 2;
	uint8_t running[COMPARED_BYTES];
	size_t size = 0;
	const uint8_t *on_disk = object_bytes(loaded->object, middle, &size);
	size = MIN(MIN(size, last - middle), sizeof(running));
	bool is_same = on_disk && size &&
		       procfs_read_memory(tid, middle + bias, running, size) == size &&
		       memcmp(running, on_disk, size) == 0;
	/* The copy may not be made yet, or the process be gone. Whole huge pages tell as much. */
	bool is_huge = first == start && last == end &&
		       (mapping->start | mapping->end) % HUGE_PAGE_BYTES == 0;
	if (is_same || (may_be_filling && is_huge)) {
		mapping->object = loaded->object;
		mapping->start = MAX(mapping->start, rounddown(segment.addr + bias, 4096));
		mapping->file_offset = segment.file_offset + (mapping->start - bias - segment.addr);
	}
}

static bool is_generated(const struct mapping *mapping)
{
	return object_info(mapping->object)->kind == OBJECT_JIT;
}

void live_maps_follow(struct object_set *objects, struct address_space *space,
		      const struct perf_mmap *mmap, struct event *event)
{
	event->kind = EVENT_MAP;
	event->mapping = mapping_of(objects, event->task, mmap);
	if (!is_generated(&event->mapping))
		return;

	const struct mapping *replaced = address_space_first_ending_after(space, mmap->start);
	if (replaced && replaced->start < event->mapping.end && !is_generated(replaced))
		recognise_moved_code(&event->mapping, replaced, event->task.tid, true);
}

static void describe_mappings(struct object_set *objects, struct task_id task, char *text,
			      event_fn *yield, void *context)
{
	struct maps_parser parser = { text, text + strlen(text) };
	struct event event = { .kind = EVENT_MAP, .task = task };
	struct perf_mmap last_file = { 0 };

	for (struct maps_line line; maps_parser_next(&parser, &line);) {
		struct perf_mmap mmap = {
			.start = line.start,
			.size = line.end - line.start,
			.file_offset = line.file_offset,
			.path = line.path,
			.major = line.major,
			.minor = line.minor,
			.inode = line.inode,
		};

		if (line.is_executable) {
			event.mapping = mapping_of(objects, task, &mmap);
			bool follows_file =
				last_file.path && last_file.start + last_file.size == line.start;
			if (follows_file && is_generated(&event.mapping)) {
				struct mapping loaded = mapping_of(objects, task, &last_file);

				recognise_moved_code(&event.mapping, &loaded, task.tid, false);
			}
			yield(context, &event);
		}
		if (line.inode && !is_anonymous(line.path))
			last_file = mmap;
	}
}

void live_maps_describe(struct object_set *objects, pid_t pid, event_fn *yield, void *context)
{
	AUTO_ARRAY pid_t *tids = procfs_threads(pid);
	bool has_mappings = false;

	array_for_each(tid, tids) {
		struct task_id task = { pid, *tid };
		AUTO_FREE char *comm = file_read_text("/proc/%d/task/%d/comm", pid, *tid);

		if (comm)
			yield(context,
			      &(struct event){ .kind = EVENT_COMM, .task = task, .comm = comm });
		if (has_mappings)
			continue;

		/* A main thread that has exited shows no mappings; the other threads still do. */
		AUTO_FREE char *maps = file_read_text("/proc/%d/task/%d/maps", pid, *tid);
		has_mappings = maps && *maps;
		if (has_mappings)
			describe_mappings(objects, task, maps, yield, context);
	}
}
