/* Saved profiles: what is written is read, and nothing else is. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/mman.h>

#include "profile/schema.h"
#include "store/format.h"
#include "tests/support/made_profile.h"

static void assert_reads_as(const uint8_t *file, size_t size, const struct profile *expected)
{
	AUTO(profile) *profile = NULL;
	struct error err;

	if (made_read(file, size, &profile, &err) < 0)
		fail_msg("%s", err.message);
	assert_string_equal(made_difference(profile, expected) ?: "", "");
}

static void assert_refused(const uint8_t *file, size_t size, const char *cause)
{
	AUTO(profile) *profile = NULL;
	struct error err;

	assert_int_equal(made_read(file, size, &profile, &err), -1);
	if (!strstr(err.message, cause))
		fail_msg("\"%s\" lacks \"%s\"", err.message, cause);
}

static void assert_profile_refused(const struct profile *profile, const char *cause)
{
	AUTO_ARRAY uint8_t *file = made_file(profile);

	assert_refused(file, arrlenu(file), cause);
}

/* Where the section of a table starts among unpacked ones. */
static size_t find_section(const uint8_t *sections, enum table_id table,
			   struct section_header *header)
{
	for (size_t at = 0;; at += sizeof(*header) + header->stored_size) {
		memcpy(header, sections + at, sizeof(*header));
		if (memcmp(header->tag, schema[table].tag, sizeof(header->tag)) == 0)
			return at;
	}
}

static uint8_t *unpacked(const struct profile *profile)
{
	AUTO_ARRAY uint8_t *file = made_file(profile);

	return made_unpack(file);
}

static void the_schema_is_consistent(UNUSED void **state)
{
	for (enum table_id table = TABLE_STRINGS + 1; table < TABLE_COUNT; table++) {
		size_t described = 0;

		schema_for_each_field(field, table) {
			described += field->width;
			assert_true(field->target <= table);
			assert_int_equal(field->kind == FIELD_RANGE,
					 schema[field->target].is_owned);
			assert_true(!field->is_key || schema[table].fields[0].is_key);
		}
		/* Only padding at the end of a row is left out. */
		assert_in_range(schema[table].row_size, described, described + 7);
		assert_in_range(schema[table].row_size, 1, MAX_ROW_SIZE);
	}
}

static void random_profiles_round_trip(UNUSED void **state)
{
	static const size_t sizes[] = { 0, 1, 2, 255, 256, 257, 40000 };

	for (unsigned seed = 0; seed < 40; seed++) {
		AUTO(profile) *profile =
			made_profile(seed, seed < ARRAY_SIZE(sizes) ? sizes[seed] : seed);
		AUTO_ARRAY uint8_t *file = made_file(profile);

		assert_reads_as(file, arrlenu(file), profile);
	}
}

static void extreme_values_round_trip(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(1, 6);
	AUTO_FREE char *name = xcalloc(2 * PROFILE_MAX_STRING, 1);

	for (size_t i = 0; i < 6; i++)
		profile->samples[i].time_ns = i % 3 == 0   ? UINT64_MAX
					      : i % 3 == 1 ? 0
							   : UINT64_C(1) << 63;
	for (int i = 0; i < 40; i++) {
		memset(name, '0' + i, 2 * PROFILE_MAX_STRING - 1);
		assert_int_equal(strlen(profile_string(profile, profile_add_string(profile, name))),
				 PROFILE_MAX_STRING);
	}

	AUTO_ARRAY uint8_t *file = made_file(profile);
	assert_reads_as(file, arrlenu(file), profile);
}

static void rows_that_compress_to_nothing_round_trip(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(1, 0);

	for (int i = 0; i < 50000; i++)
		arrput(profile->samples, ((struct sample){ .count = 1, .access = NO_ID }));

	AUTO_ARRAY uint8_t *file = made_file(profile);
	assert_reads_as(file, arrlenu(file), profile);
}

static void any_damage_to_a_finished_file_is_an_error(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(2, 20);
	AUTO_ARRAY uint8_t *file = made_file(profile);

	for (size_t at = 0; at < arrlenu(file); at++) {
		assert_refused(file, at, at < strlen(FORMAT_MAGIC) ? "not a saved" : "truncated");
		file[at] ^= 1 << at % 8;
		assert_refused(file, arrlenu(file), "");
		file[at] ^= 1 << at % 8;
	}
	file[offsetof(struct file_header, version)] = 3;
	assert_refused(file, arrlenu(file), "version 3");
}

static void an_unfinished_file_opens_as_of_its_last_commit(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(3, 0);
	AUTO_FD int fd = memfd_create("profile", MFD_CLOEXEC);
	AUTO(format_writer) *writer = format_writer_new(fd, NULL);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	size_t ends[3], commits = 0;
	unsigned seed = 3;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		made_profile_grow(profile, &seed, 10);
		assert_int_equal(format_append(writer, profile), 0);
		format_drop_samples(writer, profile);
		ends[i] = lseek(fd, 0, SEEK_END);
	}
	assert_int_equal(file_load(fd, &file, &err), 0);
	for (size_t size = ends[0] - 1; size <= file.size; size++) {
		AUTO(profile) *read = NULL;

		commits += commits < ARRAY_SIZE(ends) && size == ends[commits];
		assert_int_equal(made_read(file.data, size, &read, &err), commits ? 0 : -1);
		if (read) {
			assert_int_equal(arrlenu(read->samples), 10 * commits);
			assert_non_null(strstr(profile_string(read, arrlast(read->facts).value),
					       "unfinished"));
		}
	}
}

static void an_unfinished_file_opens_whatever_segment_it_ends_in(UNUSED void **state)
{
	AUTO_FD int fd = memfd_create("profile", MFD_CLOEXEC);
	AUTO(format_writer) *writer = format_writer_new(fd, NULL);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	size_t ends[6], commits = 0;
	struct error err;

	for (unsigned i = 0, seed = 3; i < ARRAY_SIZE(ends); i += 2) {
		AUTO(profile) *segment = made_profile(i, 10);

		assert_int_equal(format_append(writer, segment), 0);
		format_drop_samples(writer, segment);
		ends[i] = lseek(fd, 0, SEEK_END);
		made_profile_grow(segment, &seed, 10);
		assert_int_equal(format_end_segment(writer, segment), 0);
		ends[i + 1] = lseek(fd, 0, SEEK_END);
	}
	assert_int_equal(file_load(fd, &file, &err), 0);
	for (size_t size = ends[0]; size <= file.size; size++) {
		AUTO(profile) *read = NULL;

		commits += commits < ARRAY_SIZE(ends) && size == ends[commits];
		assert_int_equal(made_read(file.data, size, &read, &err), 0);
		assert_int_equal(arrlenu(read->samples), 10 * commits);
	}
}

static void streaming_equals_saving_at_once(UNUSED void **state)
{
	AUTO(profile) *whole = made_profile(4, 0);
	AUTO(profile) *streamed = made_profile(4, 0);
	AUTO_FD int fd = memfd_create("profile", MFD_CLOEXEC);
	AUTO(format_writer) *writer = format_writer_new(fd, NULL);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	unsigned seeds[2] = { 9, 9 };
	struct error err;

	for (size_t i = 0; i < 20; i++) {
		assert_int_equal(format_append(writer, streamed), 0);
		format_drop_samples(writer, streamed);
		assert_int_equal(arrlenu(streamed->samples) + arrlenu(streamed->branch_records), 0);
		made_profile_grow(whole, &seeds[0], i * 7);
		made_profile_grow(streamed, &seeds[1], i * 7);
	}
	/* Rows that were written long ago change at the end. */
	whole->locations[0].frame = streamed->locations[0].frame = 1;
	arrclear(whole->losses);
	arrclear(streamed->losses);

	assert_int_equal(format_finish(writer, streamed), 0);
	assert_int_equal(file_load(fd, &file, &err), 0);
	assert_reads_as(file.data, file.size, whole);

	struct profile *earlier;
	assert_int_equal(format_read_back(writer, streamed, &earlier, &err), 0);
	assert_null(earlier);
	assert_null(made_difference(streamed, whole));
}

static void every_id_range_and_enum_is_checked(UNUSED void **state)
{
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		schema_for_each_field(field, table) {
			AUTO(profile) *profile = made_profile(5, 20);
			size_t last = schema_row_count(profile, table) - 1;
			uint64_t bad = field->kind == FIELD_NUMBER ? field->limit
				       : field->target == table
					       ? last
					       : schema_row_count(profile, field->target) +
							 (field->kind == FIELD_RANGE);

			if (field->kind == FIELD_NUMBER && !field->limit)
				continue;
			field_set(field, schema_row(profile, table, last), bad);
			assert_profile_refused(profile, field->name);
		}
	}
}

static void shared_ranges_are_refused(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(6, 20);

	array_for_each(sample, profile->samples) {
		sample->first_record = 0;
		sample->record_count = arrlenu(profile->branch_records);
	}
	assert_profile_refused(profile, "first_record");
}

static void depths_and_totals_have_limits(UNUSED void **state)
{
	AUTO(profile) *deep = made_profile(7, 2);
	AUTO(profile) *inlined = made_profile(7, 2);
	AUTO(profile) *heavy = made_profile(7, 2);

	for (uint32_t i = 0; i <= PROFILE_MAX_DEPTH; i++) {
		uint32_t parent = arrlenu(deep->stacks) - 1;

		arrput(deep->stacks, ((struct stack_node){ parent, 0 }));
	}
	assert_profile_refused(deep, "stacks go deeper");
	for (uint32_t i = 0; i <= MAX_INLINE_DEPTH; i++)
		profile_add_frame(inlined,
				  &(struct frame){ .caller = arrlenu(inlined->frames) - 1 });
	assert_profile_refused(inlined, "frames go deeper");
	heavy->samples[0].period = heavy->samples[1].period = UINT64_C(1) << 63;
	assert_profile_refused(heavy, "2^63");
}

static void overlapping_code_is_refused(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(8, 2);

	profile->code[0].size++;
	profile->code[2].size--;
	assert_profile_refused(profile, "code is out of order");
}

static void a_small_file_cannot_claim_many_rows(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(9, 1);
	AUTO_ARRAY uint8_t *sections = unpacked(profile);
	struct section_header header;
	size_t at = find_section(sections, TABLE_SAMPLES, &header);

	header.row_count = 100000;
	memcpy(sections + at, &header, sizeof(header));

	AUTO_ARRAY uint8_t *file = made_pack(sections, arrlenu(sections));
	assert_refused(file, arrlenu(file), "past the limit");
}

static void sections_and_fields_of_a_newer_writer_are_skipped(UNUSED void **state)
{
	static const uint8_t field[10 + 2] = { 200, 1 }; /* a new coding, for two rows */
	AUTO(profile) *profile = made_profile(10, 2);
	AUTO_ARRAY uint8_t *sections = unpacked(profile);
	struct section_header header, unknown = { { 'N', 'E', 'W', '!' }, 7, UINT32_MAX, 0 };
	size_t at = find_section(sections, TABLE_SAMPLES, &header),
	       end = at + sizeof(header) + header.stored_size;

	arrinsn(sections, end, sizeof(field) + sizeof(unknown));
	memcpy(sections + end, field, sizeof(field));
	memcpy(sections + end + sizeof(field), &unknown, sizeof(unknown));
	header.stored_size += sizeof(field);
	memcpy(sections + at, &header, sizeof(header));

	AUTO_ARRAY uint8_t *file = made_pack(sections, arrlenu(sections));
	assert_reads_as(file, arrlenu(file), profile);
}

static void fields_that_an_older_writer_lacked_are_zero_or_none(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(11, 1);
	AUTO_ARRAY uint8_t *sections = unpacked(profile);
	struct section_header header;
	size_t at = find_section(sections, TABLE_SAMPLES, &header);
	size_t kept = 10; /* the time alone: with one row, a field is just its base */

	arrdeln(sections, at + sizeof(header) + kept, header.stored_size - kept);
	header.stored_size = kept;
	memcpy(sections + at, &header, sizeof(header));
	profile->samples[0] =
		(struct sample){ .time_ns = profile->samples[0].time_ns, .access = NO_ID };

	AUTO_ARRAY uint8_t *file = made_pack(sections, arrlenu(sections));
	assert_reads_as(file, arrlenu(file), profile);
}

static void control_characters_in_a_file_are_replaced(UNUSED void **state)
{
	AUTO(profile) *profile = made_profile(12, 1);
	AUTO(profile) *read = NULL;
	uint32_t id = intern_string(profile->strings, "a\033[2J\n\xff");
	AUTO_ARRAY uint8_t *file = made_file(profile);
	struct error err;

	assert_int_equal(made_read(file, arrlenu(file), &read, &err), 0);
	assert_string_equal(profile_string(read, id), "a?[2J??");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_schema_is_consistent),
		cmocka_unit_test(random_profiles_round_trip),
		cmocka_unit_test(extreme_values_round_trip),
		cmocka_unit_test(rows_that_compress_to_nothing_round_trip),
		cmocka_unit_test(any_damage_to_a_finished_file_is_an_error),
		cmocka_unit_test(an_unfinished_file_opens_as_of_its_last_commit),
		cmocka_unit_test(an_unfinished_file_opens_whatever_segment_it_ends_in),
		cmocka_unit_test(streaming_equals_saving_at_once),
		cmocka_unit_test(every_id_range_and_enum_is_checked),
		cmocka_unit_test(shared_ranges_are_refused),
		cmocka_unit_test(depths_and_totals_have_limits),
		cmocka_unit_test(overlapping_code_is_refused),
		cmocka_unit_test(a_small_file_cannot_claim_many_rows),
		cmocka_unit_test(sections_and_fields_of_a_newer_writer_are_skipped),
		cmocka_unit_test(fields_that_an_older_writer_lacked_are_zero_or_none),
		cmocka_unit_test(control_characters_in_a_file_are_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
