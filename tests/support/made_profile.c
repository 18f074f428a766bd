#include "tests/support/made_profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/reader.h"
#include "profile/schema.h"
#include "store/format.h"

enum {
	FIXED_ROWS = 5,
	CODE_SIZE = 16
};

static uint64_t random_number(unsigned *seed, const struct field_schema *field)
{
	uint64_t bits = XXH3_64bits(seed, sizeof(*seed));

	if (field->limit)
		return rand_r(seed) % field->limit;
	/* Eight-byte fields stay small enough to be summed. */
	return bits >> (rand_r(seed) % 40 + (field->width == 8 ? 24 : 0));
}

static void fill_row(const struct profile *profile, enum table_id table, unsigned *seed, void *row)
{
	memset(row, 0, MAX_ROW_SIZE);
	schema_for_each_field(field, table) {
		size_t targets = schema_row_count(profile, field->target);

		if (field->kind == FIELD_NUMBER)
			field_set(field, row, random_number(seed, field));
		else if (field->kind == FIELD_OPTIONAL_ID && (!targets || rand_r(seed) % 4 == 0))
			field_set(field, row, NO_ID);
		else if (field->kind != FIELD_RANGE)
			field_set(field, row, rand_r(seed) % targets);
	}
}

static void add_random_row(struct profile *profile, enum table_id table, unsigned *seed)
{
	_Alignas(uint64_t) char row[MAX_ROW_SIZE], owned[MAX_ROW_SIZE];

	fill_row(profile, table, seed, row);
	schema_for_each_field(field, table) {
		if (field->kind != FIELD_RANGE)
			continue;
		field_set(field, row, schema_row_count(profile, field->target));
		field_set(field + 1, row, rand_r(seed) % 4);
		for (size_t i = 0; i < field_get(field + 1, row); i++) {
			fill_row(profile, field->target, seed, owned);
			schema_add_row(profile, field->target, owned);
		}
	}
	schema_add_row(profile, table, row);
}

static void add_code(struct profile *profile, unsigned *seed)
{
	for (uint64_t addr = 0x1000; addr < 0x1000 + 3 * CODE_SIZE; addr += CODE_SIZE) {
		struct code code = { addr,
				     0,
				     arrlenu(profile->code_bytes),
				     CODE_SIZE,
				     arrlenu(profile->code_locations),
				     2,
				     arrlenu(profile->code_locations) + 2,
				     1 };

		for (size_t i = 0; i < CODE_SIZE; i++)
			arrput(profile->code_bytes, rand_r(seed));
		for (uint32_t offset = 0; offset < 3 * 8; offset += 8) {
			struct location location = { addr + offset, profile->functions[0].object,
						     rand_r(seed) % arrlenu(profile->frames),
						     offset };

			arrput(profile->code_locations, profile_add_location(profile, &location));
		}
		arrput(profile->code, code);
	}
}

void made_profile_grow(struct profile *profile, unsigned *seed, size_t sample_count)
{
	for (size_t i = 0; i < sample_count; i++) {
		if (rand_r(seed) % 3 == 0)
			add_random_row(profile, TABLE_STACKS, seed);
		add_random_row(profile, TABLE_SAMPLES, seed);
	}
}

struct profile *made_profile(unsigned seed, size_t sample_count)
{
	struct profile *profile = profile_new();

	for (int i = 0; i < 20; i++) {
		char text[32];

		snprintf(text, sizeof(text), "n\xc3\xa4me %d", rand_r(&seed) % 40);
		profile_add_string(profile, text);
	}
	for (enum table_id table = TABLE_STRINGS + 1; table < TABLE_SAMPLES; table++) {
		for (size_t i = 0; i < FIXED_ROWS && !schema[table].is_owned && table != TABLE_CODE;
		     i++)
			add_random_row(profile, table, &seed);
	}
	/* The segments of a recording have the same number of events, and these may stand for them.
	 */
	while (arrlenu(profile->events) < FIXED_ROWS)
		add_random_row(profile, TABLE_EVENTS, &seed);
	add_code(profile, &seed);
	made_profile_grow(profile, &seed, sample_count);
	return profile;
}

const char *made_difference(const struct profile *a, const struct profile *b)
{
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (schema_row_count(a, table) != schema_row_count(b, table))
			return schema[table].name;
		for (size_t id = 0; id < schema_row_count(a, table); id++) {
			if (table == TABLE_STRINGS &&
			    strcmp(profile_string(a, id), profile_string(b, id)) != 0)
				return schema[table].name;
			schema_for_each_field(field, table) {
				if (field_get(field, schema_row(a, table, id)) !=
				    field_get(field, schema_row(b, table, id)))
					return field->name;
			}
		}
	}
	return NULL;
}

static void print_location(FILE *out, const struct profile *profile, uint32_t id)
{
	const struct location *location = &profile->locations[id];
	const struct profile_object *object = &profile->objects[location->object];

	fprintf(out, " %s/%s+%" PRIx64, profile_string(profile, object->path),
		profile_string(profile, object->build_id), location->addr);
	for (uint32_t at = location->frame; at != NO_ID; at = profile->frames[at].caller) {
		const struct frame *frame = &profile->frames[at];

		fprintf(out, "(%s %s:%u)",
			profile_string(profile, profile->functions[frame->function].name),
			profile_string(profile, frame->file), frame->line);
	}
}

char *made_describe(const struct profile *profile, const struct sample *sample)
{
	const struct thread *thread = &profile->threads[sample->thread];
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "%s %s %u %" PRIu64,
		profile_string(profile, profile->events[sample->event].name),
		profile_string(profile, thread->comm), thread->tid, sample->period);
	for (uint32_t node = sample->stack; node != NO_ID; node = profile->stacks[node].parent)
		print_location(out, profile, profile->stacks[node].location);
	for (size_t i = 0; i < sample->record_count; i++) {
		const struct branch_record *record =
			&profile->branch_records[sample->first_record + i];

		fprintf(out, " %u", record->cycles);
		print_location(out, profile, profile->branches[record->branch].from);
		print_location(out, profile, profile->branches[record->branch].to);
	}
	if (sample->access != NO_ID)
		print_location(out, profile, profile->accesses[sample->access].instruction);
	fclose(out);
	return text;
}

static void put(uint8_t **bytes, const void *more, size_t size)
{
	if (size)
		memcpy(arraddnptr(*bytes, size), more, size);
}

uint8_t *made_file(const struct profile *profile)
{
	AUTO_FD int fd = memfd_create("profile", MFD_CLOEXEC);
	AUTO(format_writer) *writer = format_writer_new(fd, NULL);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	uint8_t *bytes = NULL;
	struct error err;

	if (format_finish(writer, profile) < 0 || file_load(fd, &file, &err) < 0)
		abort();
	put(&bytes, file.data, file.size);
	return bytes;
}

static bool next_section(struct reader *in, struct section_header *header, struct reader *body)
{
	const void *bytes = reader_bytes(in, sizeof(*header));

	if (!bytes)
		return false;
	memcpy(header, bytes, sizeof(*header));
	*body = reader_part(in, MIN(header->stored_size, reader_left(in)));
	return true;
}

uint8_t *made_unpack(const uint8_t *file)
{
	struct reader in = reader_of(file, arrlenu(file)), body;
	struct section_header header;
	uint8_t *sections = NULL;

	for (reader_bytes(&in, sizeof(struct file_header)); next_section(&in, &header, &body);
	     reader_u64(&in)) {
		size_t stored = reader_left(&body);

		header.stored_size = stored ? ZSTD_getFrameContentSize(body.at, stored) : 0;
		put(&sections, &header, sizeof(header));
		if (stored)
			ZSTD_decompress(arraddnptr(sections, header.stored_size),
					header.stored_size, body.at,
					ZSTD_findFrameCompressedSize(body.at, stored));
	}
	return sections;
}

uint8_t *made_pack(const uint8_t *sections, size_t size)
{
	struct file_header start = { .magic = FORMAT_MAGIC, .version = FORMAT_VERSION };
	struct reader in = reader_of(sections, size), body;
	struct section_header header;
	uint8_t *file = NULL;
	uint64_t checksum = 0;

	arrsetlen(file, sizeof(start));
	while (next_section(&in, &header, &body)) {
		size_t offset = arrlenu(file), room = ZSTD_compressBound(reader_left(&body));
		AUTO_FREE void *frame = xmalloc(room);

		header.stored_size = ZSTD_compress(frame, room, body.at, reader_left(&body), 1);
		put(&file, &header, sizeof(header));
		put(&file, frame, header.stored_size);
		checksum = XXH3_64bits_withSeed(file + offset, arrlenu(file) - offset, checksum);
		put(&file, &checksum, sizeof(checksum));
	}
	start.final_size = arrlenu(file);
	memcpy(file, &start, sizeof(start));
	return file;
}

int made_read(const uint8_t *file, size_t size, struct profile **out, struct error *err)
{
	struct file_bytes bytes = { file, size, false };

	if (!format_has_magic(&bytes))
		return error_set(err, "not a saved profile");
	return format_read(&bytes, out, err);
}
