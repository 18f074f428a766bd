/* Counts the owners of objects, and decides when one that has none is to be closed. */
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "binary/object_set_private.h"

/* A build runs the same compiler again and again, and reading it anew each time would be slow. */
#define LINGER_NS (400 * NS_PER_MS)
#define DELETION_CHECK_NS (10 * NS_PER_MS)

enum {
	MAX_LINGERING = 64
};

void object_hold(struct object *object)
{
	object->owners++;
}

void object_release(struct object *object)
{
	if (--object->owners)
		return;
	object->unowned_ns = clock_now_ns();
	object->next_check_ns = 0;
	if (!object->is_listed_unowned)
		arrput(object->set->unowned, object);
	object->is_listed_unowned = true;
}

/* The vDSO, which is copied into memory, has no path and stands in nobody's way. */
static bool has_file_on_disk(const struct object *object)
{
	return object->body.file && object->body.file->path[0];
}

static bool is_deleted(const struct elf_file *file)
{
	struct stat status;

	return fstat(file->fd, &status) < 0 || !status.st_nlink;
}

/*
 * A copy from a private mount has no links either, but holds nothing on that mount, and is slow to
 * make again. Without a build id, nothing would show that its original has been overwritten.
 */
static bool is_reusable_copy(const struct object *object)
{
	return object->info.build_id.size &&
	       file_access_is_copy(object->body.access, object->body.file->fd);
}

static bool may_linger(struct object *object, uint64_t now_ns)
{
	if (!object->body.file || now_ns - object->unowned_ns >= LINGER_NS)
		return false;
	if (now_ns < object->next_check_ns)
		return true;
	object->next_check_ns = now_ns + DELETION_CHECK_NS;
	return !has_file_on_disk(object) || !is_deleted(object->body.file) ||
	       is_reusable_copy(object);
}

static void unlist_those_owned_again(struct object_set *set)
{
	size_t kept = 0;

	array_for_each(object, set->unowned) {
		(*object)->is_listed_unowned = !(*object)->owners;
		if ((*object)->is_listed_unowned)
			set->unowned[kept++] = *object;
	}
	arrsetlen(set->unowned, kept);
}

struct object *object_set_next_unowned(struct object_set *set)
{
	uint64_t now_ns = clock_now_ns();

	unlist_those_owned_again(set);
	for (size_t i = 0; i < arrlenu(set->unowned); i++) {
		struct object *object = set->unowned[i];

		if (!may_linger(object, now_ns)) {
			arrdel(set->unowned, i);
			return object;
		}
	}
	if (arrlenu(set->unowned) <= MAX_LINGERING)
		return NULL;

	struct object *oldest = set->unowned[0];
	arrdel(set->unowned, 0);
	return oldest;
}

enum object_burden object_burden(const struct object *object)
{
	if (!has_file_on_disk(object))
		return BURDEN_NONE;
	if (live_objects_is_deserted(object->set, object->body.access))
		return BURDEN_ROOT;
	return object->has_own_mount || is_deleted(object->body.file) ? BURDEN_FILE : BURDEN_NONE;
}

bool object_shares_our_root(const struct object *object)
{
	return object->body.access &&
	       file_access_shares_root(object->body.access, object->set->places.own);
}

bool object_is_file(const struct object *object, const struct stat *status)
{
	const struct elf_file *file = object->body.file;

	return file && file->status.st_dev == status->st_dev &&
	       file->status.st_ino == status->st_ino;
}
