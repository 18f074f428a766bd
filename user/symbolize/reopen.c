#include "symbolize/reopen.h"

#include <string.h>

struct reopener {
	const struct profile *profile;
	struct object_set *objects;
};

struct reopener *reopener_new(const struct profile *profile, const struct object_search *search)
{
	struct reopener *reopener = NEW(struct reopener);

	*reopener = (struct reopener){ profile, object_set_new(search) };
	return reopener;
}

void reopener_free(struct reopener *reopener)
{
	if (!reopener)
		return;
	object_set_free(reopener->objects);
	free(reopener);
}

struct object *reopener_get(struct reopener *reopener, uint32_t object)
{
	const struct profile_object *row = &reopener->profile->objects[object];
	const char *path = profile_string(reopener->profile, row->path);
	struct object *binary;
	struct build_id id;

	/* In a file that was missing, addresses are offsets, which the file would misread. */
	if (row->is_missing ||
	    !build_id_parse(profile_string(reopener->profile, row->build_id), &id))
		return NULL;
	if (row->kind == OBJECT_FILE && (id.size || row->mtime_ns))
		binary = object_set_recorded_file(reopener->objects, path, &id);
	else if (row->kind == OBJECT_KERNEL && id.size)
		binary = object_set_recorded_kernel(reopener->objects, path, &id);
	else
		return NULL;

	const struct object_info *info = object_info(binary);
	return !info->is_missing && (id.size || info->mtime_ns == row->mtime_ns) ? binary : NULL;
}
