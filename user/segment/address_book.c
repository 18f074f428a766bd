#include "segment/address_book.h"

#include "symbolize/code.h"
#include "symbolize/late_names.h"
#include "symbolize/locate.h"

/* What keeping track of each takes, with the slack in hash maps and growable arrays. */
enum {
	BYTES_PER_FILE = 320,
	BYTES_PER_LOCATION = 64
};

/* There is one for each of the profile's objects. */
struct listed_file {
	struct idmap location_by_addr;
	uint32_t *locations;  /* growable array of the same */
	size_t refined_count; /* how many of the first have their final names and lines */
};

/* An open object that samples have named. */
struct listed_object {
	struct object *binary; /* NULL where there is none */
	uint32_t file;
};

struct address_book {
	struct profile *profile;
	const struct segment_settings *settings;
	struct listed_object *objects; /* by index in the object set */
	struct listed_file *files;
	uint64_t *heat; /* by location; those that only saved code has added may be missing */
	struct code_saver *saver;
};

struct address_book *address_book_new(struct profile *profile,
				      const struct segment_settings *settings)
{
	struct address_book *book = NEW(struct address_book);

	*book = (struct address_book){ profile, settings, .saver = code_saver_new(profile) };
	return book;
}

void address_book_free(struct address_book *book)
{
	if (!book)
		return;
	array_for_each(file, book->files) {
		idmap_clear(&file->location_by_addr);
		arrfree(file->locations);
	}
	arrfree(book->files);
	arrfree(book->objects);
	arrfree(book->heat);
	code_saver_free(book->saver);
	free(book);
}

static uint32_t add_file(struct address_book *book, const struct profile_object *row)
{
	/* Two programs that one process has run have generated code alike only in its name. */
	uint32_t id = row->kind == OBJECT_JIT ? NO_ID : profile_find_object(book->profile, row);

	if (id != NO_ID)
		return id;
	arrput(book->profile->objects, *row);
	arrput(book->files, (struct listed_file){ 0 });
	return arrlenu(book->files) - 1;
}

static uint32_t file_of(struct address_book *book, struct object *binary)
{
	uint32_t index = object_info(binary)->index;

	while (arrlenu(book->objects) <= index)
		arrput(book->objects, (struct listed_object){ 0 });
	if (!book->objects[index].binary) {
		struct profile_object row = locate_object(book->profile, binary);

		book->objects[index] = (struct listed_object){ binary, add_file(book, &row) };
	}
	return book->objects[index].file;
}

static struct place place_nameless(const struct profile *profile, uint32_t object, uint64_t addr)
{
	return (struct place){ .addr = addr,
			       .function = { profile->objects[object].name, object,
					     .is_unnamed = true },
			       .symbol_offset = NO_ID };
}

static uint32_t append_location(struct address_book *book, const struct place *place)
{
	struct location location = locate_frames(book->profile, place, NULL, 0);

	arrput(book->profile->locations, location);
	while (arrlenu(book->heat) < arrlenu(book->profile->locations))
		arrput(book->heat, 0);
	return arrlenu(book->profile->locations) - 1;
}

uint32_t address_book_locate(struct address_book *book, const struct code_addr *at)
{
	uint32_t id = file_of(book, at->object);
	struct listed_file *file = &book->files[id];
	uint32_t *location = idmap_slot(&file->location_by_addr, at->addr);

	if (*location == NO_ID) {
		struct place place =
			book->settings->detail == DETAIL_OBJECTS
				? place_nameless(book->profile, id, at->addr)
				: locate_symbol(book->profile, id, at->object, at->addr);

		*location = append_location(book, &place);
		arrput(file->locations, *location);
	}
	return *location;
}

uint32_t address_book_nowhere(struct address_book *book)
{
	uint32_t name = profile_add_string(book->profile, UNKNOWN_NAME);
	struct profile_object row = { .name = name, .path = name, .kind = OBJECT_UNKNOWN };
	struct place place = place_nameless(book->profile, add_file(book, &row), 0);

	return append_location(book, &place);
}

void address_book_add_heat(struct address_book *book, uint32_t location, uint64_t heat)
{
	book->heat[location] += heat;
}

size_t address_book_size(const struct address_book *book)
{
	return arrlenu(book->files) * BYTES_PER_FILE + arrlenu(book->heat) * BYTES_PER_LOCATION;
}

bool address_book_knows(const struct address_book *book, const struct object *object)
{
	uint32_t index = object_info(object)->index;

	return index < arrlenu(book->objects) && book->objects[index].binary;
}

void address_book_prepare(struct address_book *book, struct object *object)
{
	const struct segment_settings *settings = book->settings;

	if (!settings->skips_slow_sources &&
	    (settings->with_types || settings->detail > DETAIL_OBJECTS))
		object_finish(object);
}

void address_book_prepare_all(struct address_book *book)
{
	/* Debug information is about to take memory, so give back what only new samples needed. */
	array_for_each(file, book->files)
		idmap_clear(&file->location_by_addr);
	profile_drop_index(book->profile);
	array_for_each(object, book->objects)
		if (object->binary)
			address_book_prepare(book, object->binary);
}

/*
 * A file that was overwritten has nothing more to tell. If the same program was put in its place,
 * another object has the same locations, and the work is left to that one.
 */
static bool is_readable(const struct listed_object *object)
{
	return object->binary && object_is_intact(object->binary);
}

/* Symbols are looked up afresh, since preparing the object may have brought better ones. */
static void refine_locations(struct address_book *book, const struct listed_object *object)
{
	struct listed_file *file = &book->files[object->file];

	if (book->settings->detail == DETAIL_OBJECTS || !is_readable(object))
		return;
	for (size_t i = file->refined_count; i < arrlenu(file->locations); i++)
		locate_again(book->profile, file->locations[i], object->binary);
	if (is_readable(object)) /* it may have been overwritten meanwhile */
		file->refined_count = arrlenu(file->locations);
}

static void name_locations(struct address_book *book, const struct listed_object *object)
{
	refine_locations(book, object);
	if (book->settings->late)
		late_names_note(book->settings->late, object->binary, book->profile,
				book->files[object->file].locations);
}

static void save_hot_code(struct address_book *book, const struct listed_object *objects,
			  size_t count)
{
	AUTO_ARRAY struct hot_location *hot = NULL;
	AUTO_IDMAP struct idmap listed_files = { 0 };

	for (size_t i = 0; i < count; i++) {
		/* Two objects can have the same file open, whose heat must count only once. */
		if (!is_readable(&objects[i]) || idmap_get(&listed_files, objects[i].file) != NO_ID)
			continue;
		*idmap_slot(&listed_files, objects[i].file) = true;
		array_for_each(id, book->files[objects[i].file].locations)
			if (book->heat[*id])
				arrput(hot, ((struct hot_location){ objects[i].binary,
								    book->heat[*id], *id }));
	}
	code_saver_offer(book->saver, hot);
}

static void save_named_code(const struct address_book *book)
{
	AUTO_FREE struct object **binaries = xcalloc(arrlenu(book->files), sizeof(struct object *));

	array_for_each(object, book->objects)
		if (is_readable(object))
			binaries[object->file] = object->binary;
	code_fetch_from(book->profile, binaries, NULL, book->settings->code_name);
}

static bool wants_hot_code(const struct segment_settings *settings)
{
	return settings->detail == DETAIL_CODE && !settings->code_name;
}

void address_book_settle(struct address_book *book, struct object *object)
{
	struct listed_object *listed = &book->objects[object_info(object)->index];

	name_locations(book, listed);
	if (wants_hot_code(book->settings))
		save_hot_code(book, listed, 1);
	listed->binary = NULL;
}

void address_book_settle_all(struct address_book *book)
{
	array_for_each(object, book->objects)
		if (object->binary)
			name_locations(book, object);
	if (wants_hot_code(book->settings))
		save_hot_code(book, book->objects, arrlenu(book->objects));
	else if (book->settings->detail == DETAIL_CODE)
		save_named_code(book);
	code_saver_finish(book->saver);
	arrfree(book->objects);
}
