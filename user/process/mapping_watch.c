#include "process/mapping_watch.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/clock.h"
#include "binary/mapped_file.h"
#include "process/maps_parser.h"
#include "process/procfs.h"

#define ROUND_INTERVAL_NS (250 * NS_PER_MS)

enum {
	MAX_PENDING =
		4096 /* each new mapping is compared with all; the rest wait for a later round */
};

/* It is an owner of both objects. */
struct pending_correction {
	struct mapping_correction correction;
	struct object *stale;
};

struct mapping_watch {
	struct object_set *objects;
	struct pending_correction *pending;
	uint64_t round_ended_ns; /* all that is pending was true by then */
};

/* One look at all processes. */
struct watch_round {
	struct mapping_watch *watch;
	enum object_burden *doubts; /* by index; none once a process has vouched for the object */
	size_t doubt_count;
};

/* What /proc says of one process's executable mappings. It is read only if it must be. */
struct present_maps {
	pid_t pid, tid;
	bool is_read, is_hidden;
	char *text;
	struct maps_line *lines; /* growable array, in order */
};

struct mapping_watch *mapping_watch_new(struct object_set *objects)
{
	struct mapping_watch *watch = NEW(struct mapping_watch);

	watch->objects = objects;
	watch->round_ended_ns = clock_now_ns();
	return watch;
}

static void drop_pending(struct mapping_watch *watch, size_t index)
{
	object_release(watch->pending[index].stale);
	object_release(watch->pending[index].correction.mapping.object);
	arrdelswap(watch->pending, index);
}

void mapping_watch_free(struct mapping_watch *watch)
{
	if (!watch)
		return;
	while (arrlenu(watch->pending))
		drop_pending(watch, 0);
	arrfree(watch->pending);
	free(watch);
}

static void read_maps(struct present_maps *maps)
{
	maps->is_read = true;
	maps->text = procfs_maps(maps->pid, &maps->tid);
	maps->is_hidden = !maps->text && errno != ESRCH;
	if (!maps->text)
		return;

	struct maps_parser parser = { maps->text, maps->text + strlen(maps->text) };
	for (struct maps_line line; maps_parser_next(&parser, &line);)
		if (line.is_executable)
			arrput(maps->lines, line);
}

static const struct maps_line *find_overlap(const struct present_maps *maps,
					    const struct mapping *mapping)
{
	size_t count = arrlenu(maps->lines);
	size_t index = bisect(i, count, maps->lines[i].end <= mapping->start);

	return index < count && maps->lines[index].start < mapping->end ? &maps->lines[index]
									: NULL;
}

/* The object of the very file that the line shows; NULL if that cannot be had. */
static struct object *open_line(struct object_set *objects, const struct present_maps *maps,
				const struct maps_line *line, const struct mapping *mapping)
{
	struct live_file file = {
		.pid = maps->pid,
		.tid = maps->tid,
		.start = line->start,
		.end = line->end,
		.path = line->path,
		.device = makedev(line->major, line->minor),
		.inode = line->inode,
	};

	if (!line->inode ||
	    line->start - line->file_offset != mapping->start - mapping->file_offset)
		return NULL;

	struct object *object = object_set_live_file(objects, &file);
	const struct object_info *found = object_info(object),
				 *known = object_info(mapping->object);
	bool is_same_build =
		!known->build_id.size || build_id_matches(&found->build_id, &known->build_id);
	return !found->is_missing && is_same_build ? object : NULL;
}

/* The object that the mapping should have, which is mostly the one that it has. */
static struct object *true_object(struct object_set *objects, struct present_maps *maps,
				  const struct mapping *mapping, enum object_burden burden)
{
	AUTO_FREE char *link = mapped_file_link(maps->pid, mapping->start, mapping->end);
	struct stat status;

	/* Without privileges a link can be found, but not followed. */
	bool is_followed = stat(link, &status) == 0, is_mapped = is_followed || errno != ENOENT;
	bool is_wrong_copy =
		burden == BURDEN_ROOT || (is_followed && !object_is_file(mapping->object, &status));
	if (is_mapped && !is_wrong_copy)
		return mapping->object;

	/* There is no link either if the kernel has split the range or joined it to another. */
	if (!maps->is_read)
		read_maps(maps);
	const struct maps_line *line = find_overlap(maps, mapping);
	if (!line)
		return maps->is_hidden ? mapping->object : object_set_unknown(objects);
	return (is_wrong_copy ? open_line(objects, maps, line, mapping) : NULL) ?: mapping->object;
}

static void check_mapping(struct watch_round *round, struct present_maps *maps,
			  const struct mapping *mapping)
{
	uint32_t index = object_info(mapping->object)->index;

	if (!round->doubts[index])
		return;

	struct pending_correction pending = { { maps->pid, *mapping }, mapping->object };
	struct object *object =
		true_object(round->watch->objects, maps, mapping, round->doubts[index]);
	if (object == mapping->object) {
		round->doubts[index] = BURDEN_NONE;
		round->doubt_count--;
		return;
	}
	if (object_info(object)->kind == OBJECT_UNKNOWN)
		pending.correction.mapping.file_offset = mapping->start;
	pending.correction.mapping.object = object;
	object_hold(object);
	object_hold(pending.stale);
	arrput(round->watch->pending, pending);
}

static void check_process(struct watch_round *round, struct address_space *space, pid_t pid)
{
	struct present_maps maps = { .pid = pid };

	for (const struct mapping *mapping = address_space_first_ending_after(space, 0);
	     mapping && round->doubt_count && arrlenu(round->watch->pending) < MAX_PENDING;
	     mapping = address_space_first_ending_after(space, mapping->end))
		check_mapping(round, &maps, mapping);
	free(maps.text);
	arrfree(maps.lines);
}

static void run_round(struct mapping_watch *watch, struct tasks *tasks)
{
	uint32_t count = object_set_count(watch->objects);
	AUTO_FREE enum object_burden *doubts = xcalloc(count, sizeof(*doubts));
	struct watch_round round = { watch, doubts, 0 };

	for (uint32_t index = 0; index < count; index++) {
		const struct object *object = object_set_at(watch->objects, index);

		doubts[index] = object ? object_burden(object) : BURDEN_NONE;
		round.doubt_count += doubts[index] != BURDEN_NONE;
	}

	AUTO_ARRAY pid_t *pids = round.doubt_count ? tasks_live_processes(tasks) : NULL;
	array_for_each(pid, pids)
		check_process(&round, tasks_space(tasks, *pid), *pid);
	watch->round_ended_ns = clock_now_ns();
}

void mapping_watch_follow(struct mapping_watch *watch, pid_t pid, const struct mapping *mapping)
{
	for (size_t i = arrlenu(watch->pending); i-- > 0;) {
		const struct mapping_correction *pending = &watch->pending[i].correction;

		if (pending->pid == pid && pending->mapping.start < mapping->end &&
		    mapping->start < pending->mapping.end)
			drop_pending(watch, i);
	}
}

/* The process may have exited or run another program since. */
static bool still_applies(struct tasks *tasks, const struct pending_correction *pending)
{
	const struct mapping_correction *correction = &pending->correction;

	if (!tasks_has_live_thread(tasks, correction->pid))
		return false;

	const struct mapping *mapping =
		address_space_find(tasks_space(tasks, correction->pid), correction->mapping.start);
	return mapping && mapping->object == pending->stale &&
	       mapping->end == correction->mapping.end;
}

bool mapping_watch_next(struct mapping_watch *watch, struct tasks *tasks, uint64_t horizon_ns,
			struct mapping_correction *out)
{
	while (arrlenu(watch->pending) && horizon_ns >= watch->round_ended_ns) {
		bool applies = still_applies(tasks, &arrlast(watch->pending));

		*out = arrlast(watch->pending).correction;
		drop_pending(watch, arrlenu(watch->pending) - 1);
		if (applies)
			return true;
	}
	if (!arrlenu(watch->pending) && clock_now_ns() - watch->round_ended_ns >= ROUND_INTERVAL_NS)
		run_round(watch, tasks);
	return false;
}
