#include "capture/live/caught_files.h"

#include <fcntl.h>
#include <pthread.h>
#include <xxhash.h>

#include "base/array.h"
#include "binary/mapped_file.h"
#include "capture/perf_record.h"

enum {
	MAX_CAUGHT = 512,
	RECENT_FILES = 64,
};

struct caught_file {
	const struct perf_event_header *record;
	int fd;
};

struct caught_files {
	pthread_mutex_t lock;
	struct caught_file *caught;
};

struct caught_files *caught_files_new(void)
{
	struct caught_files *files = NEW(struct caught_files);

	pthread_mutex_init(&files->lock, NULL);
	return files;
}

void caught_files_free(struct caught_files *files)
{
	if (!files)
		return;
	array_for_each(file, files->caught)
		close(file->fd);
	arrfree(files->caught);
	free(files);
}

static uint64_t hash_file(const struct perf_mmap *mmap)
{
	uint64_t seed =
		XXH3_64bits_withSeed(mmap->build_id.bytes, mmap->build_id.size, mmap->inode);

	return XXH3_64bits_withSeed(mmap->path, strlen(mmap->path), seed);
}

static bool keep(struct caught_files *files, struct caught_file file)
{
	pthread_mutex_lock(&files->lock);
	bool has_room = arrlenu(files->caught) < MAX_CAUGHT;
	if (has_room)
		arrput(files->caught, file);
	pthread_mutex_unlock(&files->lock);
	return has_room;
}

static void catch_file(struct caught_files *files, const struct perf_event_header *header,
		       const struct perf_record *record)
{
	const struct perf_mmap *mmap = &record->mmap;
	AUTO_FREE char *link =
		mapped_file_link(record->event.task.tid, mmap->start, mmap->start + mmap->size);
	int fd = open(link, O_PATH | O_CLOEXEC);

	if (fd >= 0 && !keep(files, (struct caught_file){ header, fd }))
		close(fd);
}

bool caught_files_add(struct caught_files *files, const struct event_rings *rings,
		      const struct order_item *items)
{
	uint64_t recent[RECENT_FILES] = { 0 }; /* once in a pass is enough for each file */
	bool has_any = false;

	array_for_each(item, items) {
		const struct perf_event_header *header = item->record;
		struct perf_record record;
		uint16_t index;

		if (header->type != PERF_RECORD_MMAP2 ||
		    perf_record_decode(arch_host(), event_rings_attr(rings, header, &index), header,
				       &record) != RECORD_MMAP ||
		    record.mmap.path[0] != '/' || perf_path_is_anonymous(record.mmap.path))
			continue;

		uint64_t hash = hash_file(&record.mmap);
		if (TAKE_LEAVING(recent[hash % RECENT_FILES], hash) != hash)
			catch_file(files, header, &record);
		has_any = true;
	}
	return has_any;
}

int caught_files_take(struct caught_files *files, const struct perf_event_header *record)
{
	int fd = -1;

	pthread_mutex_lock(&files->lock);
	for (size_t i = 0; fd < 0 && i < arrlenu(files->caught); i++) {
		if (files->caught[i].record == record) {
			fd = files->caught[i].fd;
			arrdel(files->caught, i);
		}
	}
	pthread_mutex_unlock(&files->lock);
	return fd;
}
