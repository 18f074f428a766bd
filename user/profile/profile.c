#include "profile/profile.h"

#include <stdio.h>

#include "base/text.h"
#include "profile/schema.h"

enum {
	MAX_PLACED_NAME = 1024 /* bytes, or a small file could make each access cost many pages */
};

/* Rows may be appended behind the index's back; it catches up when it is next asked. */
struct profile_index {
	struct idmap by_key[TABLE_COUNT]; /* rows whose keys collide take the next free key */
	size_t indexed[TABLE_COUNT];
};

static char *rows_of(const struct profile *profile, enum table_id table)
{
	char *rows;

	memcpy(&rows, (const char *)profile + schema[table].offset, sizeof(rows));
	return rows;
}

size_t schema_row_count(const struct profile *profile, enum table_id table)
{
	if (table == TABLE_STRINGS)
		return intern_count(profile->strings);

	char *rows = rows_of(profile, table);
	return arrlenu(rows);
}

void *schema_row(const struct profile *profile, enum table_id table, size_t id)
{
	return rows_of(profile, table) + id * schema[table].row_size;
}

void schema_resize(struct profile *profile, enum table_id table, size_t row_count)
{
	char *rows = rows_of(profile, table);

	if (row_count > arrcap(rows))
		rows = stbds_arrgrowf(rows, schema[table].row_size, 0, row_count);
	if (rows)
		stbds_header(rows)->length = row_count;
	memcpy((char *)profile + schema[table].offset, &rows, sizeof(rows));
}

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->strings = intern_new();
	intern_string(profile->strings, "");
	return profile;
}

void profile_drop_index(struct profile *profile)
{
	if (!profile->index)
		return;
	for (size_t table = 0; table < TABLE_COUNT; table++)
		idmap_clear(&profile->index->by_key[table]);
	free(TAKE(profile->index));
}

static void free_tables(struct profile *profile)
{
	for (enum table_id table = TABLE_STRINGS + 1; table < TABLE_COUNT; table++) {
		char *rows = rows_of(profile, table);

		arrfree(rows);
	}
	profile_drop_index(profile);
	intern_free(profile->strings);
}

void profile_free(struct profile *profile)
{
	if (profile)
		free_tables(profile);
	free(profile);
}

void profile_clear(struct profile *profile)
{
	AUTO_FREE struct profile *empty = profile_new();

	free_tables(profile);
	*profile = *empty;
}

size_t profile_size(const struct profile *profile)
{
	size_t bytes = intern_total_size(profile->strings);

	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (schema[table].life != LIFE_STREAMED)
			bytes += schema_row_count(profile, table) * schema[table].row_size;
	}
	return bytes;
}

static uint64_t hash_key(enum table_id table, const void *row)
{
	uint64_t hash = 0;

	schema_for_each_field(field, table) {
		if (field->is_key)
			hash = (hash ^ hash >> 29 ^ field_get(field, row)) * 0xbf58476d1ce4e5b9;
	}
	return hash;
}

static bool have_equal_keys(enum table_id table, const void *a, const void *b)
{
	schema_for_each_field(field, table) {
		if (field->is_key && field_get(field, a) != field_get(field, b))
			return false;
	}
	return true;
}

static uint32_t *find_slot(struct profile *profile, enum table_id table, const void *row)
{
	struct idmap *map = &profile->index->by_key[table];

	for (uint64_t key = hash_key(table, row);; key++) {
		uint32_t *slot = idmap_slot(map, key);

		if (*slot == NO_ID ||
		    have_equal_keys(table, schema_row(profile, table, *slot), row))
			return slot;
	}
}

static uint32_t append_row(struct profile *profile, enum table_id table, const void *row)
{
	size_t id = schema_row_count(profile, table);

	schema_resize(profile, table, id + 1);
	memcpy(schema_row(profile, table, id), row, schema[table].row_size);
	return id;
}

static struct profile_index *index_of(struct profile *profile)
{
	if (!profile->index)
		profile->index = NEW(struct profile_index);
	return profile->index;
}

static void index_row(struct profile *profile, enum table_id table, size_t id)
{
	uint32_t *slot = find_slot(profile, table, schema_row(profile, table, id));

	*slot = MIN(*slot, id);
}

/* Where the id of a row with this key is kept, or would be. */
static uint32_t *slot_of_key(struct profile *profile, enum table_id table, const void *row)
{
	size_t *indexed = &index_of(profile)->indexed[table];

	for (size_t count = schema_row_count(profile, table); *indexed < count; ++*indexed)
		index_row(profile, table, *indexed);
	return find_slot(profile, table, row);
}

uint32_t schema_add_row(struct profile *profile, enum table_id table, const void *row)
{
	if (table == TABLE_STACKS) {
		const struct stack_node *node = row;

		return profile_add_stack(profile, node->parent, node->location);
	}
	if (!schema[table].fields[0].is_key)
		return append_row(profile, table, row);

	uint32_t *slot = slot_of_key(profile, table, row);
	if (*slot == NO_ID) {
		*slot = append_row(profile, table, row);
		profile->index->indexed[table]++;
	}
	return *slot;
}

uint32_t profile_find_object(struct profile *profile, const struct profile_object *object)
{
	return *slot_of_key(profile, TABLE_OBJECTS, object);
}

/* The row's old key still leads to it, which does no harm, since keys are compared in full. */
void profile_set_location(struct profile *profile, uint32_t id, const struct location *location)
{
	profile->locations[id] = *location;
	if (profile->index && id < profile->index->indexed[TABLE_LOCATIONS])
		index_row(profile, TABLE_LOCATIONS, id);
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	char copy[PROFILE_MAX_STRING + 1];

	if (!text)
		return 0;

	size_t size = strnlen(text, PROFILE_MAX_STRING);
	memcpy(copy, text, size);
	copy[size] = '\0';
	return intern_bytes(profile->strings, text_make_printable(copy), size);
}

uint32_t profile_add_thread(struct profile *profile, const struct thread *thread)
{
	return schema_add_row(profile, TABLE_THREADS, thread);
}

uint32_t profile_add_object(struct profile *profile, const struct profile_object *object)
{
	return schema_add_row(profile, TABLE_OBJECTS, object);
}

uint32_t profile_add_function(struct profile *profile, const struct function *function)
{
	return schema_add_row(profile, TABLE_FUNCTIONS, function);
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
	return schema_add_row(profile, TABLE_FRAMES, frame);
}

static struct idmap *stack_index(struct profile *profile)
{
	struct profile_index *index = index_of(profile);
	struct idmap *map = &index->by_key[TABLE_STACKS];

	for (size_t *id = &index->indexed[TABLE_STACKS]; *id < arrlenu(profile->stacks); ++*id) {
		const struct stack_node *node = &profile->stacks[*id];

		if ((uint32_t)(node->parent + 1) != *id) {
			uint32_t *slot = idmap_slot(map, idmap_pair(node->parent, node->location));

			*slot = MIN(*slot, *id);
		}
	}
	return map;
}

/*
 * The hottest look-up. A stack's new frames are added together, so most nodes come right after
 * their parents, where they are found without being in the index. The first root is node 0.
 */
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t location)
{
	uint32_t next = parent + 1, count = arrlenu(profile->stacks);

	if (next < count) {
		const struct stack_node *node = &profile->stacks[next];
		uint32_t id =
			node->parent == parent && node->location == location
				? next
				: idmap_get(stack_index(profile), idmap_pair(parent, location));

		if (id != NO_ID)
			return id;
	}
	arrput(profile->stacks, ((struct stack_node){ parent, location }));
	return count;
}

uint32_t profile_add_branch(struct profile *profile, const struct branch *branch)
{
	return schema_add_row(profile, TABLE_BRANCHES, branch);
}

uint32_t profile_add_location(struct profile *profile, const struct location *location)
{
	return schema_add_row(profile, TABLE_LOCATIONS, location);
}

void profile_add_note(struct profile *profile, const char *text)
{
	struct fact note = { .value = profile_add_string(profile, text) };

	arrput(profile->facts, note);
}

static uint32_t placed_name(struct profile *profile, const struct access *access)
{
	char text[MAX_PLACED_NAME];

	snprintf(text, sizeof(text), "%s [%s]", profile_string(profile, access->bare_variable),
		 profile_string(profile, access->declared_at));
	return profile_add_string(profile, text);
}

void profile_name_variables(struct profile *profile)
{
	AUTO_IDMAP struct idmap first_place = { 0 }, is_shared = { 0 };

	array_for_each(access, profile->accesses) {
		uint32_t *place = idmap_slot(&first_place, access->bare_variable);

		if (*place == NO_ID)
			*place = access->declared_at;
		else if (*place != access->declared_at)
			*idmap_slot(&is_shared, access->bare_variable) = true;
	}
	array_for_each(access, profile->accesses) {
		bool needs_place = access->declared_at &&
				   idmap_get(&is_shared, access->bare_variable) != NO_ID;

		if (access->bare_variable)
			access->variable =
				needs_place ? placed_name(profile, access) : access->bare_variable;
	}
	profile_drop_index(profile);
}

bool profile_has_folded(const struct profile *profile)
{
	array_for_each(run, profile->runs)
		if (run->method == METHOD_FOLDED)
			return true;
	return false;
}

const struct frame *profile_outer_frame(const struct profile *profile, uint32_t location)
{
	const struct frame *frame = &profile->frames[profile->locations[location].frame];

	while (frame->caller != NO_ID)
		frame = &profile->frames[frame->caller];
	return frame;
}

const struct code *profile_code_at(const struct profile *profile, uint32_t object, uint64_t addr)
{
	for (size_t low = 0, high = arrlenu(profile->code); low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct code *code = &profile->code[middle];
		int order = COMPARE(object, profile->functions[code->function].object);

		if (order == 0 && addr - code->addr < code->size)
			return code;
		if ((order ?: COMPARE(addr, code->addr)) < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

bool profile_code_precedes(const struct profile *profile, const struct code *a,
			   const struct code *b)
{
	int order = COMPARE(profile->functions[a->function].object,
			    profile->functions[b->function].object);

	return order ? order < 0 : a->addr + a->size <= b->addr;
}

static int by_place(const void *left, const void *right, void *context)
{
	const struct function *functions = context;
	const struct code *a = left, *b = right;

	return COMPARE(functions[a->function].object, functions[b->function].object) ?: COMPARE(a->addr, b->addr) ?: COMPARE(a->first_byte, b->first_byte);
}

void profile_sort_code(struct profile *profile)
{
	size_t kept = 0;

	if (!profile->code)
		return;
	qsort_r(profile->code, arrlenu(profile->code), sizeof(struct code), by_place,
		profile->functions);
	array_for_each(code, profile->code) {
		if (!kept || profile_code_precedes(profile, &profile->code[kept - 1], code))
			profile->code[kept++] = *code;
	}
	arrsetlen(profile->code, kept);
}

uint32_t profile_code_frame(const struct profile *profile, const struct code *code, uint64_t addr)
{
	const uint32_t *lines = &profile->code_locations[code->first_line];
	size_t begun = bisect(i, code->line_count, profile->locations[lines[i]].addr <= addr);

	return profile->locations[lines[begun ? begun - 1 : 0]].frame;
}

const struct source_file *profile_source_file(const struct profile *profile, uint32_t path)
{
	array_for_each(file, profile->source_files) {
		if (file->path == path)
			return file->line_count ? file : NULL;
	}
	return NULL;
}
