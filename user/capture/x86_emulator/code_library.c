#include "capture/x86_emulator/code_library.h"

#include "base/array.h"
#include "base/log.h"

enum {
	/* Loading costs more than a few megabytes do, so the steps are large. */
	GROWTH_FACTOR = 4,
	MIN_GROWN_CAPACITY = 1 << 18,
	PLACES_PER_OP = 16, /* about this much of a program runs */
	/* How long a table that cannot grow stays full, while a little of it is of no more use. */
	MAX_FULL_MS = 10000,
};

struct library_file {
	struct trace_span span; /* all zeros if it has none */
	uint32_t op_count;
	uint64_t *identities; /* growable array: those that are published */
};

struct code_library {
	const struct bpf_handles *sampler;
	struct emulator_program *program;
	struct op_table table;
	uint32_t max_capacity;
	bool is_final; /* the kernel has refused a new table */

	struct library_file *files; /* growable array, by object index */
	struct idmap published;	    /* the files' identities */
	uint32_t charged_ops;
	uint32_t dead_ops, dead_places; /* of the files that were forgotten */
	uint64_t had_room_ms;
};

int code_library_open(const struct bpf_handles *sampler, uint32_t capacity, uint32_t max_capacity,
		      struct code_library **out, struct error *err)
{
	AUTO(emulator_program) *program = NULL;

	if (emulator_program_load(sampler, capacity, &program, err) < 0 ||
	    emulator_program_start(program, sampler, err) < 0)
		return -1;

	struct code_library *library = *out = NEW(struct code_library);
	library->sampler = sampler;
	library->max_capacity = max_capacity;
	op_table_move(&library->table, emulator_program_memory(program));
	library->program = TAKE(program);
	return 0;
}

static void drop_files(struct code_library *library)
{
	array_for_each(file, library->files)
		arrfree(file->identities);
	arrfree(library->files);
	idmap_clear(&library->published);
	op_table_empty(&library->table);
	library->charged_ops = library->dead_ops = library->dead_places = 0;
}

void code_library_free(struct code_library *library)
{
	if (!library)
		return;
	drop_files(library);
	op_table_clear(&library->table);
	emulator_program_free(library->program);
	free(library);
}

struct op_table *code_library_table(struct code_library *library)
{
	return &library->table;
}

/* The old emulator goes on tracing until the new one, with its table filled, takes its place. */
static int renew(struct code_library *library, uint32_t capacity, bool keeps_code,
		 struct error *err)
{
	struct emulator_program *program;

	if (emulator_program_load(library->sampler, capacity, &program, err) < 0)
		return -1;
	if (!keeps_code)
		drop_files(library);
	op_table_move(&library->table, emulator_program_memory(program));
	array_for_each(file, library->files)
		array_for_each(identity, file->identities)
			emulator_program_add_file(program, *identity, file->span);
	emulator_program_free(library->program);
	library->program = program;
	return emulator_program_start(program, library->sampler, err);
}

static uint32_t grown_capacity(const struct code_library *library)
{
	uint32_t live_places = library->table.used_places - library->dead_places;
	uint32_t capacity = MAX(library->table.memory.capacity * GROWTH_FACTOR, MIN_GROWN_CAPACITY);

	while (capacity < live_places / PLACES_PER_OP)
		capacity *= 2;
	return MIN(capacity, library->max_capacity);
}

void code_library_make_room(struct code_library *library, uint64_t now_ms)
{
	const struct op_table *table = &library->table;
	uint32_t capacity = table->memory.capacity;
	bool can_grow = capacity < library->max_capacity;
	struct error err;

	if (!table->is_full && (!can_grow || table->count < capacity - capacity / 8)) {
		library->had_room_ms = now_ms;
		return;
	}

	bool is_stale =
		library->dead_ops > table->count / 3 || library->dead_places > UINT32_MAX / 2 ||
		(!can_grow && library->dead_places && now_ms - library->had_room_ms > MAX_FULL_MS);
	if (library->is_final || !(is_stale || can_grow))
		return;
	if (!is_stale)
		capacity = grown_capacity(library);
	if (renew(library, capacity, !is_stale, &err) < 0) {
		log_debug("%s", err.message);
		library->is_final = true;
	}
}

bool code_library_has_room_to_spare(const struct code_library *library)
{
	return library->table.count < library->max_capacity / 2;
}

uint64_t code_extent_of(const struct object *object)
{
	struct code_segment segment = { 0 };
	uint64_t end = 0;

	while (object_code_segment(object, segment.addr + segment.size, &segment) && segment.size)
		end = MAX(end, segment.file_offset + segment.size);
	return end;
}

static struct library_file *file_of(struct code_library *library, const struct object *object)
{
	uint32_t index = object_info(object)->index;

	while (arrlenu(library->files) <= index)
		arrput(library->files, (struct library_file){ 0 });
	return &library->files[index];
}

struct trace_span code_library_span(struct code_library *library, const struct object *object)
{
	struct library_file *file = file_of(library, object);

	if (!file->span.size)
		op_table_new_span(&library->table, code_extent_of(object), &file->span);
	return file->span;
}

void code_library_charge(struct code_library *library, const struct object *object)
{
	file_of(library, object)->op_count += library->table.count - library->charged_ops;
	library->charged_ops = library->table.count;
}

void code_library_publish(struct code_library *library, const struct object *object,
			  uint64_t identity)
{
	struct library_file *file = file_of(library, object);

	if (!emulator_program_add_file(library->program, identity, file->span)) {
		library->table.is_full = true;
		return;
	}
	arrput(file->identities, identity);
	*idmap_slot(&library->published, identity) = true;
}

bool code_library_has_published(const struct code_library *library, uint64_t identity)
{
	return idmap_get(&library->published, identity) != NO_ID;
}

void code_library_forget(struct code_library *library, const struct object *object)
{
	struct library_file *file = file_of(library, object);

	array_for_each(identity, file->identities) {
		emulator_program_remove_file(library->program, *identity);
		idmap_remove(&library->published, *identity);
	}
	arrfree(file->identities);
	library->dead_ops += file->op_count;
	library->dead_places += file->span.size;
	*file = (struct library_file){ 0 };
}
