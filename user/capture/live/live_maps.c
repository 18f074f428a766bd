#include "capture/live/live_maps.h"

#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "capture/runtime/runtime.h"
#include "process/maps_parser.h"
#include "process/procfs.h"

void live_maps_follow(struct object_set *objects, const struct perf_mmap *mmap, const char *link,
		      struct event *event)
{
	struct mapping *mapping = &event->mapping;
	struct live_file file = {
		.pid = event->task.pid,
		.tid = event->task.tid,
		.start = mmap->start,
		.end = mmap->start + mmap->size,
		.path = mmap->path,
		.link = link,
		.build_id = mmap->build_id,
		.device = makedev(mmap->major, mmap->minor),
		.inode = mmap->inode,
		.mapped_ns = event->time_ns,
	};

	event->kind = EVENT_MAP;
	*mapping = (struct mapping){ file.start, file.end, mmap->file_offset, NULL };
	if (perf_path_is_anonymous(file.path))
		mapping->object = object_set_live_moved_text(objects, &file, &mapping->file_offset);
	else
		mapping->object = object_set_live_file(objects, &file);

	struct runtime_clue clue = { file.path,
				     mapping->object && !object_info(mapping->object)->is_missing };
	const struct runtime *runtime = runtime_of(&clue);
	if (runtime) {
		mapping->object = runtime->live_object(objects, file.pid, file.tid);
		mapping->file_offset = mapping->start;
	}
}

static void describe_mappings(struct object_set *objects, struct task_id task, char *text,
			      struct event **events)
{
	struct maps_parser parser = { text, text + strlen(text) };
	struct event event = { .task = task };

	for (struct maps_line line; maps_parser_next(&parser, &line);) {
		if (!line.is_executable)
			continue;

		struct perf_mmap mmap = {
			.start = line.start,
			.size = line.end - line.start,
			.file_offset = line.file_offset,
			.path = line.path,
			.major = line.major,
			.minor = line.minor,
			.inode = line.inode,
		};
		live_maps_follow(objects, &mmap, NULL, &event);
		arrput(*events, event);
	}
}

static void describe_name(struct task_id task, const char *comm, struct event **events)
{
	struct event event = { .kind = EVENT_COMM, .task = task };

	event_set_comm(&event, comm);
	arrput(*events, event);
}

void live_maps_describe(struct object_set *objects, pid_t pid, struct event **events)
{
	AUTO_ARRAY pid_t *tids = procfs_threads(pid);

	if (pid == 0)
		describe_name((struct task_id){ 0, 0 }, IDLE_COMM, events);
	array_for_each(tid, tids) {
		struct task_id task = { pid, *tid };
		AUTO_FREE char *comm = file_read_text("/proc/%d/task/%d/comm", pid, *tid);

		if (comm)
			describe_name(task, comm, events);
	}

	struct task_id mapper = { pid, pid };
	AUTO_FREE char *maps = procfs_maps(pid, &mapper.tid);
	if (maps)
		describe_mappings(objects, mapper, maps, events);
}
