/* Which objects of the two sides are builds of one program or library. */
#include <string.h>

#include "analysis/diff/diff_steps.h"

struct object_pairer {
	struct diff *diff;
	uint32_t **classes;
	struct intern *names;	 /* a class is the id of a name */
	uint8_t *sides_of_class; /* a bit for each side that has it */
};

static const struct profile *profile_of(const struct object_pairer *pairer, enum side side)
{
	return pairer->diff->sides[side].profile;
}

/* To be freed; NULL if nothing vouches for the contents. */
static char *build_key(const struct profile *profile, const struct profile_object *object)
{
	/* The kernel's build id may be given to its modules too. */
	if (object->build_id)
		return xasprintf(
			"%s %d %s", profile_string(profile, object->build_id), object->is_missing,
			object->kind == OBJECT_FILE ? "" : profile_string(profile, object->name));
	if (!object->mtime_ns)
		return NULL;
	return xasprintf("%s %ju", profile_string(profile, object->path),
			 (uintmax_t)object->mtime_ns);
}

static void find_twins(struct diff *diff)
{
	AUTO(intern) *keys = intern_new();
	AUTO_IDMAP struct idmap holders = { 0 };
	AUTO_ARRAY uint32_t *key_ids = NULL;
	size_t next = 0;

	for_each_side(side) {
		const struct profile *profile = diff->sides[side].profile;

		array_for_each(object, profile->objects) {
			AUTO_FREE char *key = build_key(profile, object);

			arrput(key_ids, key ? intern_string(keys, key) : NO_ID);
			if (key)
				*idmap_slot(&holders, idmap_pair(side, arrlast(key_ids))) =
					object - profile->objects;
		}
	}
	for_each_side(side) {
		size_t count = arrlenu(diff->sides[side].profile->objects);
		uint32_t *twins = diff->sides[side].twin_of_object = xcalloc(count, sizeof(*twins));

		for (size_t i = 0; i < count && key_ids; i++)
			twins[i] =
				idmap_get(&holders, idmap_pair(other_side(side), key_ids[next++]));
	}
}

/* "libz.so.1.2.13" is "libz.so", and generated code is one object whatever its process's id. */
static uint32_t class_by_name(struct object_pairer *pairer, const struct profile *profile,
			      const struct profile_object *object)
{
	const char *name = object->kind == OBJECT_JIT ? "" : profile_string(profile, object->name);
	const char *version = strstr(name, ".so.");

	return intern_bytes(pairer->names, name,
			    version ? (size_t)(version - name) + 3 : strlen(name));
}

static bool is_alone(const struct object_pairer *pairer, enum side side, uint32_t object)
{
	return profile_of(pairer, side)->objects[object].kind == OBJECT_FILE &&
	       pairer->sides_of_class[pairer->classes[side][object]] == 1 << side;
}

static void join(struct object_pairer *pairer, uint32_t old, uint32_t new)
{
	uint32_t from = pairer->classes[NEW][new], to = pairer->classes[OLD][old];

	for (size_t i = 0; i < arrlenu(profile_of(pairer, NEW)->objects); i++)
		if (pairer->classes[NEW][i] == from)
			pairer->classes[NEW][i] = to;
	pairer->sides_of_class[to] |= 1 << NEW;
}

static void join_twins(struct object_pairer *pairer)
{
	const uint32_t *twins = pairer->diff->sides[NEW].twin_of_object;

	for (uint32_t new = 0; new < arrlenu(profile_of(pairer, NEW)->objects); new ++)
		if (twins[new] != NO_ID && is_alone(pairer, NEW, new))
			join(pairer, twins[new], new);
}

/* The program, or else the library, with the most functions among those that have no partner. */
static uint32_t largest_alone(const struct object_pairer *pairer, enum side side, bool is_library)
{
	const struct profile *profile = profile_of(pairer, side);
	AUTO_FREE uint32_t *sizes = xcalloc(arrlenu(profile->objects), sizeof(*sizes));
	uint32_t largest = NO_ID;

	array_for_each(function, profile->functions)
		sizes[function->object]++;
	for (uint32_t i = 0; i < arrlenu(profile->objects); i++) {
		const char *name = profile_string(profile, profile->objects[i].name);

		if (is_alone(pairer, side, i) && name[0] != '[' &&
		    (strstr(name, ".so") != NULL) == is_library &&
		    sizes[i] > (largest == NO_ID ? 0 : sizes[largest]))
			largest = i;
	}
	return largest;
}

/* Joining unrelated objects does little harm: their functions still pair only by name or code. */
static void join_renamed(struct object_pairer *pairer, bool is_library)
{
	uint32_t old = largest_alone(pairer, OLD, is_library);
	uint32_t new = largest_alone(pairer, NEW, is_library);

	if (old != NO_ID && new != NO_ID)
		join(pairer, old, new);
}

void diff_pair_objects(struct diff *diff, uint32_t *classes[SIDE_COUNT])
{
	AUTO(intern) *names = intern_new();
	AUTO_FREE uint8_t *sides_of_class =
		xcalloc(arrlenu(diff->sides[OLD].profile->objects) +
				arrlenu(diff->sides[NEW].profile->objects),
			1);
	struct object_pairer pairer = { diff, classes, names, sides_of_class };

	find_twins(diff);
	for_each_side(side) {
		const struct profile *profile = diff->sides[side].profile;

		classes[side] = xcalloc(arrlenu(profile->objects), sizeof(**classes));
		for (size_t i = 0; i < arrlenu(profile->objects); i++) {
			classes[side][i] = class_by_name(&pairer, profile, &profile->objects[i]);
			sides_of_class[classes[side][i]] |= 1 << side;
		}
	}
	join_twins(&pairer);
	join_renamed(&pairer, false);
	join_renamed(&pairer, true);
}
