#include "capture/perf_data/perf_header.h"

#include "base/array.h"
#include "capture/perf_data/perf_features.h"
#include "capture/perf_record.h"

#define MAGIC "PERFILE2"
#define MAGIC_BIG_ENDIAN "2ELIFREP"
#define MAGIC_VERSION_1 "PERFFILE"
#define CUT_SHORT "the perf.data header is cut short or damaged"

enum {
	MAGIC_SIZE = 8,
	PIPE_HEADER_SIZE = 16,
	SECTION_SIZE = 16, /* an offset and a size */
	FEATURE_WORDS = 4,
};

static bool starts_with_magic(const struct file_bytes *file, const char *magic)
{
	return file->size >= MAGIC_SIZE && memcmp(file->data, magic, MAGIC_SIZE) == 0;
}

bool perf_header_has_magic(const struct file_bytes *file)
{
	return starts_with_magic(file, MAGIC) || starts_with_magic(file, MAGIC_BIG_ENDIAN) ||
	       starts_with_magic(file, MAGIC_VERSION_1);
}

static struct reader file_from(const struct file_bytes *file, uint64_t offset)
{
	struct reader in = reader_of(file->data, file->size);

	reader_bytes(&in, offset);
	return in;
}

/* Follows an offset and a size. The result has failed if they lead outside the file. */
static struct reader read_section(const struct file_bytes *file, struct reader *in)
{
	struct reader rest = file_from(file, reader_u64(in));
	struct reader section = reader_part(&rest, reader_u64(in));

	section.failed |= in->failed;
	return section;
}

/* Attributes grow at their end: fields that the file lacks are 0, and newer ones are not needed. */
static int add_event(struct perf_header *header, struct reader attr, struct reader ids,
		     struct error *err)
{
	struct perf_header_event event = { 0 };
	uint32_t index = arrlenu(header->events);

	if (attr.failed || ids.failed || reader_left(&attr) < PERF_ATTR_SIZE_VER0)
		return error_set(err, CUT_SHORT);
	if (index == PERF_MAX_EVENTS)
		return error_set(err, "more than %d events", PERF_MAX_EVENTS);
	header->id_count += reader_left(&ids) / sizeof(uint64_t);
	if (header->id_count > PERF_MAX_EVENT_IDS)
		return error_set(err, "more than %d event ids", PERF_MAX_EVENT_IDS);

	memcpy(&event.attr, attr.at, MIN(reader_left(&attr), sizeof(event.attr)));
	arrput(header->events, event);
	while (reader_left(&ids) >= sizeof(uint64_t))
		*idmap_slot(&header->event_of_id, reader_u64(&ids)) = index;
	return 0;
}

/* After the records comes a section for each bit that is set in `bitmap`. */
static int read_features(const struct file_bytes *file, struct reader bitmap,
			 struct perf_features *features, struct error *err)
{
	struct perf_header *header = features->header;
	struct reader table = file_from(file, header->records.end - file->data);

	if (header->is_unfinished)
		reader_fail(&table);
	for (uint64_t word = 0; word < FEATURE_WORDS; word++) {
		for (uint64_t bits = reader_u64(&bitmap); bits; bits &= bits - 1) {
			struct reader section = read_section(file, &table);

			header->is_unfinished |= section.failed;
			if (perf_features_read(features, word * 64 + __builtin_ctzll(bits), section,
					       err) < 0)
				return -1;
		}
	}
	return 0;
}

static int read_file_mode(const struct file_bytes *file, struct reader in,
			  struct perf_features *features, struct error *err)
{
	struct perf_header *header = features->header;
	uint64_t entry_size = reader_u64(&in);
	struct reader entries = read_section(file, &in);
	struct reader data = file_from(file, reader_u64(&in));
	uint64_t data_size = reader_u64(&in);

	reader_bytes(&in, SECTION_SIZE); /* names of event types, long out of use */
	if (in.failed || entries.failed || data.failed || entry_size < SECTION_SIZE)
		return error_set(err, CUT_SHORT);
	while (reader_left(&entries)) {
		struct reader attr = reader_part(&entries, entry_size - SECTION_SIZE);

		if (add_event(header, attr, read_section(file, &entries), err) < 0)
			return -1;
	}

	/* perf writes the size last of all. */
	header->is_unfinished = !data_size || data_size > reader_left(&data);
	header->records = header->is_unfinished ? data : reader_part(&data, data_size);
	return read_features(file, in, features, err);
}

static int read_pipe_record(const struct framed_record *record, struct perf_features *features,
			    struct error *err)
{
	struct reader body = framed_record_body(record);

	if (record->header.type == TOOL_RECORD_ATTR) {
		struct reader type_and_size = body;
		uint32_t size = reader_u64(&type_and_size) >> 32;
		struct reader attr = reader_part(&body, size ?: PERF_ATTR_SIZE_VER0);

		return add_event(features->header, attr, body, err);
	}
	if (record->header.type == TOOL_RECORD_FEATURE) {
		uint64_t feature = reader_u64(&body);

		return perf_features_read(features, feature, body, err);
	}
	if (record->header.type == TOOL_RECORD_BUILD_ID)
		perf_features_add_build_id(features->header, record);
	return 0;
}

/* This takes a pass of its own, because a build id may come long after its mapping. */
static int read_pipe_mode(const struct file_bytes *file, struct perf_features *features,
			  struct error *err)
{
	struct perf_cursor cursor = { .file = file, .in = file_from(file, PIPE_HEADER_SIZE) };
	struct framed_record record;

	features->header->records = cursor.in;
	while (perf_cursor_next(&cursor, &record) == FRAMING_RECORD &&
	       record.header.type != TOOL_RECORD_AUXTRACE) {
		if (read_pipe_record(&record, features, err) < 0)
			return -1;
	}
	perf_cursor_release(&cursor);
	return 0;
}

int perf_header_read(const struct file_bytes *file, struct perf_header *out,
		     struct capture_info *info, struct error *err)
{
	struct perf_features features = { .header = out, .info = info };
	struct reader in = file_from(file, MAGIC_SIZE);
	uint64_t size = reader_u64(&in);

	*out = (struct perf_header){ .build_id_paths = intern_new() };
	if (starts_with_magic(file, MAGIC_BIG_ENDIAN))
		return error_set(err, "big-endian perf.data is not supported");
	if (starts_with_magic(file, MAGIC_VERSION_1))
		return error_set(err, "version 1 of perf.data is not supported");
	if (!starts_with_magic(file, MAGIC))
		return error_set(err, "not a perf.data file");

	if (size == PIPE_HEADER_SIZE) {
		if (read_pipe_mode(file, &features, err) < 0)
			return -1;
	} else if (read_file_mode(file, reader_part(&in, size - PIPE_HEADER_SIZE), &features,
				  err)) {
		return -1;
	}
	return arrlenu(out->events) ? 0 : error_set(err, "the perf.data file describes no event");
}

void perf_header_clear(struct perf_header *header)
{
	arrfree(header->events);
	idmap_clear(&header->event_of_id);
	intern_free(header->build_id_paths);
	arrfree(header->build_ids);
}

uint32_t perf_header_event_of(const struct perf_header *header, const struct framed_record *record)
{
	if (arrlenu(header->events) == 1)
		return 0;

	/* The records that perf makes up carry no id, and have the first event's layout. */
	uint64_t id = perf_record_id(&header->events->attr, record->bytes);
	uint32_t event = id ? idmap_get(&header->event_of_id, id) : 0;
	return event == NO_ID && record->header.type != PERF_RECORD_SAMPLE ? 0 : event;
}
