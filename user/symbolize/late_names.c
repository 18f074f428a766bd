#include "symbolize/late_names.h"

#include <string.h>

#include "profile/merge.h"
#include "symbolize/access.h"
#include "symbolize/code.h"
#include "symbolize/locate.h"

/* Generated code that had no names when its segment was closed. */
struct nameless_code {
	struct object *jit;
	uint64_t *addrs;       /* growable array */
	struct idmap is_noted; /* by address */
};

/* Ends with the NUL of its path, and has no padding. */
struct wanted_download {
	struct build_id build_id;
	char path[];
};

struct late_names {
	struct object_set *objects;
	struct nameless_code *nameless; /* growable array */
	struct intern *wanted;		/* of struct wanted_download */
	uint64_t *mtimes_ns;		/* for each of those, as it was first seen */
	struct object **downloaded;	/* growable array */
};

struct late_names *late_names_new(struct object_set *objects)
{
	struct late_names *late = NEW(struct late_names);

	*late = (struct late_names){ objects, .wanted = intern_new() };
	return late;
}

static void clear_code(struct nameless_code *code)
{
	arrfree(code->addrs);
	idmap_clear(&code->is_noted);
}

static void forget_code(struct late_names *late, struct nameless_code *code)
{
	clear_code(code);
	arrdelswap(late->nameless, code - late->nameless);
}

void late_names_free(struct late_names *late)
{
	if (!late)
		return;
	array_for_each(code, late->nameless)
		clear_code(code);
	arrfree(late->nameless);
	intern_free(late->wanted);
	arrfree(late->mtimes_ns);
	arrfree(late->downloaded);
	free(late);
}

static bool is_unnamed(const struct profile *profile, uint32_t location)
{
	return profile->functions[profile_outer_frame(profile, location)->function].is_unnamed;
}

static struct nameless_code *find_code(const struct late_names *late, const struct object *jit)
{
	array_for_each(code, late->nameless)
		if (code->jit == jit)
			return code;
	return NULL;
}

static void note_code(struct late_names *late, struct object *jit, const struct profile *profile,
		      const uint32_t *locations)
{
	if (!find_code(late, jit))
		arrput(late->nameless, ((struct nameless_code){ .jit = jit }));

	struct nameless_code *code = find_code(late, jit);
	array_for_each(id, locations) {
		uint64_t addr = profile->locations[*id].addr;

		if (is_unnamed(profile, *id) && idmap_get(&code->is_noted, addr) == NO_ID) {
			*idmap_slot(&code->is_noted, addr) = true;
			arrput(code->addrs, addr);
		}
	}
}

/* Our files are not the sources of another root's program, and none is older than time 0. */
static void note_download(struct late_names *late, const struct object *binary)
{
	const struct object_info *info = object_info(binary);
	uint64_t mtime_ns = object_shares_our_root(binary) ? info->mtime_ns : 0;
	size_t path_size = strlen(info->path) + 1;
	AUTO_FREE struct wanted_download *file = xmalloc(sizeof(*file) + path_size);

	file->build_id = build_id_of(info->build_id.bytes, info->build_id.size);
	memcpy(file->path, info->path, path_size);
	if (intern_bytes(late->wanted, file, sizeof(*file) + path_size) == arrlenu(late->mtimes_ns))
		arrput(late->mtimes_ns, mtime_ns);
}

void late_names_note(struct late_names *late, struct object *binary, const struct profile *profile,
		     const uint32_t *locations)
{
	if (object_info(binary)->kind == OBJECT_JIT)
		note_code(late, binary, profile, locations);
	else if (object_awaits_download(binary))
		note_download(late, binary);
}

static bool has_gained_names(const struct nameless_code *code)
{
	struct symbol symbol;

	object_finish(code->jit);
	array_for_each(addr, code->addrs)
		if (object_symbol(code->jit, *addr, &symbol))
			return true;
	return false;
}

bool late_names_keep(struct late_names *late, struct object *object)
{
	struct nameless_code *code = find_code(late, object);

	if (!code)
		return false;
	if (!has_gained_names(code)) {
		forget_code(late, code);
		return false;
	}
	object_hold(object);
	return true;
}

bool late_names_gather(struct late_names *late)
{
	for (size_t i = arrlenu(late->nameless); i--;)
		if (!has_gained_names(&late->nameless[i]))
			forget_code(late, &late->nameless[i]);

	for (uint32_t id = 0; id < intern_count(late->wanted); id++) {
		const struct wanted_download *file = (const void *)intern_get(late->wanted, id);
		struct object *binary = object_set_download(late->objects, file->path,
							    &file->build_id, late->mtimes_ns[id]);

		if (binary)
			arrput(late->downloaded, binary);
	}
	return arrlenu(late->nameless) || arrlenu(late->downloaded);
}

/* Two processes that had one id share a row, so only the addresses that this one ran are its own.
 */
static void apply_perf_map(struct profile *profile, const struct nameless_code *code)
{
	struct profile_object row = locate_object(profile, code->jit);
	uint32_t object = profile_find_object(profile, &row);

	for (uint32_t id = 0; id < arrlenu(profile->locations); id++) {
		const struct location *at = &profile->locations[id];

		if (at->object == object && is_unnamed(profile, id) &&
		    idmap_get(&code->is_noted, at->addr) != NO_ID)
			locate_again(profile, id, code->jit);
	}
}

/* For each of the profile's objects, the download that describes it, or NULL. To be freed. */
static struct object **match_downloads(const struct late_names *late, struct profile *profile)
{
	struct object **binaries = xcalloc(arrlenu(profile->objects), sizeof(struct object *));

	array_for_each(binary, late->downloaded) {
		struct profile_object found = locate_object(profile, *binary);

		/* A debug file that stands in for its program may not show where the code lay. */
		array_for_each(row, profile->objects)
			if (row->path == found.path && row->build_id == found.build_id &&
			    !row->is_missing)
				binaries[row - profile->objects] = *binary;
	}
	return binaries;
}

/* Locations, saved code and data types all take what the binaries now know. */
static void describe_again(struct profile *profile, struct object *const *binaries)
{
	for (uint32_t id = 0; id < arrlenu(profile->locations); id++) {
		struct object *binary = binaries[profile->locations[id].object];

		if (binary)
			locate_again(profile, id, binary);
	}
	code_describe_again(profile, binaries);
	if (arrlenu(profile->accesses))
		access_fetch_from(profile, binaries, NULL);
}

int late_names_apply(const struct late_names *late, struct profile **whole, struct error *err)
{
	AUTO(profile) *renamed = TAKE(*whole);
	AUTO_FREE struct object **binaries = match_downloads(late, renamed);

	array_for_each(code, late->nameless)
		apply_perf_map(renamed, code);
	if (arrlenu(late->downloaded))
		describe_again(renamed, binaries);

	/* An address that only later segments had named now has two equal rows, which this joins.
	 */
	AUTO(profile) *joined = profile_new();
	struct merge merge = merge_begin(joined);
	merge_add_segment(&merge, renamed);
	profile_free(TAKE(renamed));
	if (merge_end(&merge, err) < 0)
		return error_wrap(err, "cannot add the names that came late");
	*whole = TAKE(joined);
	return 0;
}
