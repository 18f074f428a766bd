/* The perf.data container: its modes, compression, order, damage and refusals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <elf.h>
#include <string.h>

#include "capture/perf_data/perf_cursor.h"
#include "tests/support/perf_file.h"

enum {
	PID = 7,
	BASE = 0x400000,
	FEATURE_HOST = 3,
	FEATURE_ARCH = 6,
	FEATURE_AUX_TRACE = 18,
};

static void add_sample(struct perf_file *file, uint64_t time_ns, uint64_t ip)
{
	perf_file_record(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
			 WORDS(ip, TASK(PID), time_ns));
}

static struct perf_file file_of_samples(size_t count)
{
	struct perf_file file = { 0 };

	perf_file_event(&file, PLAIN_FIELDS);
	perf_file_text_feature(&file, FEATURE_HOST, "far");	/* leaves pipe mode aligned */
	perf_file_text_feature(&file, FEATURE_ARCH, "aarch64"); /* and this does not */
	perf_file_mmap(&file, 1, PID, BASE, 1 << 20, "/nowhere/app");
	for (size_t i = 0; i < count; i++)
		add_sample(&file, 10 + i, BASE + i);
	return file;
}

static void assert_reads_samples(const struct perf_file *file, size_t count)
{
	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(file);

	assert_int_equal(result.status, 0);
	assert_int_equal(arrlenu(result.samples), count);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *stack = xasprintf("app+0x%zx", i);

		assert_string_equal(result.samples[i].stack, stack);
		assert_int_equal(result.samples[i].raw.period, 1000);
	}
	assert_string_equal(result.info.events->name, "cycles");
	assert_int_equal(result.info.machine, EM_AARCH64);
	assert_string_equal(result.info.facts->value, "far");
	assert_int_equal(result.info.duration_ns, count - 1);
	assert_int_equal(arrlenu(result.info.notes), 1);
	assert_non_null(strstr(*result.info.notes, "/nowhere/app"));
}

static void assert_refused(const struct perf_file *file, const char *reason)
{
	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(file);

	assert_int_equal(result.status, -1);
	assert_non_null(strstr(result.err.message, reason));
}

static void reads_both_modes_with_any_attribute_size(UNUSED void **state)
{
	static const size_t sizes[] = { PERF_ATTR_SIZE_VER0, PERF_ATTR_SIZE_VER3, 136, 512 };
	AUTO_PERF_FILE struct perf_file file = file_of_samples(3);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		file.attr_size = sizes[i / 2];
		file.is_pipe = i % 2;
		assert_reads_samples(&file, 3);
	}
}

static void unpacks_records_that_straddle_pieces_and_chunks(UNUSED void **state)
{
	for (int i = 0; i < 4; i++) {
		AUTO_PERF_FILE struct perf_file file = file_of_samples(20000);

		perf_file_compress(&file, i / 2 ? TOOL_RECORD_COMPRESSED2 : TOOL_RECORD_COMPRESSED,
				   333);
		file.is_pipe = i % 2;
		assert_reads_samples(&file, 20000);
	}
}

static void a_sample_sees_the_maps_of_its_time(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = file_of_samples(0);

	add_sample(&file, 30, BASE);
	perf_file_record(&file, TOOL_RECORD_FINISHED_ROUND, 0, NULL, 0);
	add_sample(&file, 10, BASE);
	perf_file_mmap(&file, 20, PID, BASE, 4096, "/nowhere/later");
	perf_file_record(&file, TOOL_RECORD_FINISHED_ROUND, 0, NULL, 0);

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(arrlenu(result.samples), 2);
	assert_string_equal(result.samples[0].stack, "app+0x0");
	assert_string_equal(result.samples[1].stack, "later+0x0");
}

static void every_truncation_yields_its_whole_records(UNUSED void **state)
{
	enum {
		COUNT = 4,
		SAMPLE_SIZE = 32
	};
	AUTO_PERF_FILE struct perf_file file = file_of_samples(COUNT);

	file.is_unfinished = true;
	AUTO_ARRAY uint8_t *killed = perf_file_bytes(&file);
	file.is_unfinished = false;
	AUTO_ARRAY uint8_t *whole = perf_file_bytes(&file);
	size_t records_at = arrlenu(killed) - arrlenu(file.records);
	size_t samples_at = arrlenu(killed) - COUNT * SAMPLE_SIZE;

	for (size_t i = 2; i < 2 * arrlenu(whole); i++) {
		size_t size = i % 2 ? i / 2 : MIN(i / 2, arrlenu(killed));
		AUTO_PERF_RESULT struct perf_file_result result =
			perf_file_read_bytes(i % 2 ? whole : killed, size);

		assert_int_equal(result.status, size < records_at ? -1 : 0);
		if (size < samples_at)
			continue;
		assert_int_equal(arrlenu(result.samples),
				 MIN((size - samples_at) / SAMPLE_SIZE, COUNT));
		assert_non_null(strstr(*result.info.notes, "truncated"));
	}
}

static void passes_over_the_formats_of_tracepoints(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = file_of_samples(1);

	file.is_pipe = true;
	perf_file_record(&file, TOOL_RECORD_TRACING_DATA, 0, WORDS(24));
	memset(arraddnptr(file.records, 24), 0, 24);
	add_sample(&file, 11, BASE + 1);
	assert_reads_samples(&file, 2);
}

static void counts_each_loss_once(UNUSED void **state)
{
	const struct perf_event_header lost = { .type = PERF_RECORD_LOST };
	const struct perf_event_header lost_samples = { .type = PERF_RECORD_LOST_SAMPLES };
	AUTO_PERF_FILE struct perf_file file = file_of_samples(1);

	perf_file_side_band(&file, lost, 20, NULL, WORDS(1, 30));
	perf_file_side_band(&file, lost_samples, 21, NULL, WORDS(2));
	perf_file_side_band(&file, lost_samples, 0, NULL, WORDS(35));

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(arrlenu(result.info.losses), 2);
	assert_int_equal(result.info.losses[0].count, 2);
	assert_int_equal(result.info.losses[1].count, 35);
}

static void refuses_by_name_what_it_cannot_read(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file in_header = file_of_samples(1);
	AUTO_PERF_FILE struct perf_file in_records = file_of_samples(1);
	AUTO_PERF_RESULT struct perf_file_result swapped =
		perf_file_read_bytes((const uint8_t *)"2ELIFREP\0\0\0\0\0\0\0\x68", 16);

	assert_non_null(strstr(swapped.err.message, "big-endian"));
	perf_file_feature(&in_header, FEATURE_AUX_TRACE, WORDS(0));
	assert_refused(&in_header, "AUX");
	perf_file_record(&in_records, TOOL_RECORD_AUXTRACE_INFO, 0, WORDS(1));
	in_records.is_pipe = true;
	assert_refused(&in_records, "AUX");
}

static void refuses_damaged_records(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file short_sample = file_of_samples(1);
	AUTO_PERF_FILE struct perf_file no_size = file_of_samples(1);
	AUTO_PERF_FILE struct perf_file not_zstd = file_of_samples(1);

	perf_file_record(&short_sample, PERF_RECORD_SAMPLE, 0, WORDS(BASE));
	assert_refused(&short_sample, "damaged record of type 9");
	memset(arraddnptr(no_size.records, 8), 0, 8);
	assert_refused(&no_size, "damaged record at byte");
	perf_file_record(&not_zstd, TOOL_RECORD_COMPRESSED, 0, WORDS(1, 2, 3));
	assert_refused(&not_zstd, "damaged compressed data");
}

static void of_very_many_events_only_the_sampled_count(UNUSED void **state)
{
	AUTO_PERF_FILE struct perf_file file = { 0 };

	for (uint64_t id = 1; id <= 300; id++)
		perf_file_event(&file, PLAIN_FIELDS | PERF_SAMPLE_IDENTIFIER);
	for (uint64_t id = 300; id > 300 - 255; id--)
		perf_file_record(&file, PERF_RECORD_SAMPLE, 0, WORDS(id, BASE, TASK(PID), 5));

	AUTO_PERF_RESULT struct perf_file_result result = perf_file_read(&file);
	assert_int_equal(arrlenu(result.info.events), 255);
	perf_file_record(&file, PERF_RECORD_SAMPLE, 0, WORDS(1, BASE, TASK(PID), 5));
	assert_refused(&file, "more than 255 events");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_both_modes_with_any_attribute_size),
		cmocka_unit_test(unpacks_records_that_straddle_pieces_and_chunks),
		cmocka_unit_test(a_sample_sees_the_maps_of_its_time),
		cmocka_unit_test(every_truncation_yields_its_whole_records),
		cmocka_unit_test(passes_over_the_formats_of_tracepoints),
		cmocka_unit_test(counts_each_loss_once),
		cmocka_unit_test(refuses_by_name_what_it_cannot_read),
		cmocka_unit_test(refuses_damaged_records),
		cmocka_unit_test(of_very_many_events_only_the_sampled_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
