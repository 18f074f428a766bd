#include "capture/perf_data/perf_features.h"

#include <elf.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/array.h"
#include "binary/arch.h"

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_KERNEL = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_MODEL = 8,
	FEATURE_CPU_ID = 9,
	FEATURE_MEMORY = 10,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_AUX_TRACE = 18,
	FEATURE_STAT = 19,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

#define MISC_HAS_BUILD_ID_SIZE (1 << 15)

/* A length, then a string padded to it. NULL if it is damaged. */
static const char *read_text(struct reader *in)
{
	struct reader padded = reader_part(in, reader_u32(in));

	return reader_string(&padded);
}

void perf_features_add_build_id(struct perf_header *header, const struct framed_record *record)
{
	unsigned cpu_mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct reader in = framed_record_body(record);

	reader_bytes(&in, sizeof(uint32_t)); /* the pid of a guest */
	const uint8_t *bytes = reader_bytes(&in, BUILD_ID_MAX);
	uint8_t size = reader_u32(&in);
	const char *path = reader_string(&in);
	if (!path || cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    cpu_mode == PERF_RECORD_MISC_GUEST_USER)
		return;

	/* Before it kept their size, perf padded short ids with zeros. */
	struct build_id id = build_id_of(
		bytes, record->header.misc & MISC_HAS_BUILD_ID_SIZE ? size : BUILD_ID_MAX);

	/* perf files the kernel under the path of its vmlinux, if it found one. */
	if (cpu_mode == PERF_RECORD_MISC_KERNEL && path[0] == '/' && !strstr(path, ".ko"))
		path = PERF_KERNEL_NAME;

	uint32_t index = intern_string(header->build_id_paths, path);
	if (index == arrlenu(header->build_ids))
		arrput(header->build_ids, id);
	else if (!build_id_matches(&header->build_ids[index], &id))
		/* The file changed while perf ran. No real file has this id, so none is trusted. */
		header->build_ids[index] = (struct build_id){ .size = 1 };
}

static void read_build_ids(struct perf_header *header, struct reader in)
{
	struct framed_record record;

	while (framed_record_next(&in, &record) == FRAMING_RECORD)
		perf_features_add_build_id(header, &record);
}

static void read_event_names(struct perf_header *header, struct reader in)
{
	uint32_t count = reader_u32(&in), attr_size = reader_u32(&in);

	for (uint32_t i = 0; i < count && !in.failed; i++) {
		reader_bytes(&in, attr_size);
		uint32_t id_count = reader_u32(&in);
		const char *name = read_text(&in);
		struct reader ids = reader_part(&in, id_count * (uint64_t)sizeof(uint64_t));
		uint32_t event = id_count ? idmap_get(&header->event_of_id, reader_u64(&ids)) : i;

		if (event < arrlenu(header->events) && name && *name)
			header->events[event].name = name;
	}
}

static void read_command_line(struct capture_info *info, struct reader in)
{
	AUTO_ARRAY char *line = NULL;
	size_t command_start = 0;
	const char *word;

	for (uint32_t left = reader_u32(&in); left && (word = read_text(&in)); left--) {
		size_t length = strlen(word);

		memcpy(arraddnptr(line, length + 1), word, length + 1);
		arrlast(line) = ' ';
		if (!command_start && strcmp(word, "--") == 0)
			command_start = arrlenu(line);
	}
	if (!line)
		return;
	arrlast(line) = '\0';
	capture_info_add_fact(info, "perf command", line);
	if (command_start && command_start < arrlenu(line))
		info->command = xstrdup(line + command_start);
}

/* A machine that has no table is still told apart, so that its code is not taken for another's. */
static uint16_t machine_named(const char *name)
{
	static const struct {
		const char *pattern;
		uint16_t machine;
	} others[] = {
		{ "aarch64", EM_AARCH64 }, { "arm64", EM_AARCH64 }, { "arm*", EM_ARM },
		{ "riscv*", EM_RISCV },	   { "ppc64*", EM_PPC64 },  { "mips*", EM_MIPS },
	};
	const struct arch *arch = arch_named(name);

	if (arch)
		return arch->machine;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (fnmatch(others[i].pattern, name, 0) == 0)
			return others[i].machine;
	return EM_NONE;
}

static void read_architecture(struct capture_info *info, const char *name)
{
	capture_info_add_fact(info, "architecture", name);
	if (name && !info->machine)
		info->machine = machine_named(name);
}

static void read_version(struct capture_info *info, const char *version)
{
	AUTO_FREE char *text = version && *version ? xasprintf("perf %s", version) : NULL;

	capture_info_add_fact(info, "recorder", text);
}

static void add_number(struct capture_info *info, const char *name, uint64_t value,
		       const char *unit)
{
	AUTO_FREE char *text = value ? xasprintf("%" PRIu64 "%s", value, unit) : NULL;

	capture_info_add_fact(info, name, text);
}

static void read_clock(struct perf_header *header, struct reader in)
{
	reader_bytes(&in, 2 * sizeof(uint32_t)); /* a version, and which clock it is */
	uint64_t unix_ns = reader_u64(&in), clock_ns = reader_u64(&in);

	if (!in.failed)
		header->clock_to_unix_ns = unix_ns - clock_ns;
}

static void read_contents(struct perf_header *header, struct capture_info *info, unsigned feature,
			  struct reader in)
{
	switch (feature) {
	case FEATURE_BUILD_IDS:
		read_build_ids(header, in);
		break;
	case FEATURE_HOST:
		header->host = read_text(&in);
		capture_info_add_fact(info, "host", header->host);
		break;
	case FEATURE_KERNEL:
		header->release = read_text(&in);
		capture_info_add_fact(info, "kernel", header->release);
		break;
	case FEATURE_VERSION:
		read_version(info, read_text(&in));
		break;
	case FEATURE_ARCH:
		read_architecture(info, read_text(&in));
		break;
	case FEATURE_CPU_COUNT: /* those available, then those online */
		add_number(info, "cpus", reader_u64(&in) >> 32, "");
		break;
	case FEATURE_CPU_MODEL:
		capture_info_add_fact(info, "cpu", read_text(&in));
		break;
	case FEATURE_CPU_ID:
		capture_info_add_fact(info, "cpu id", read_text(&in));
		break;
	case FEATURE_MEMORY:
		add_number(info, "memory", reader_u64(&in) / 1024, " MiB");
		break;
	case FEATURE_COMMAND_LINE:
		read_command_line(info, in);
		break;
	case FEATURE_EVENT_NAMES:
		read_event_names(header, in);
		break;
	case FEATURE_CLOCK:
		read_clock(header, in);
		break;
	default:
		break;
	}
}

int perf_features_read(struct perf_features *features, uint64_t feature, struct reader in,
		       struct error *err)
{
	if (feature == FEATURE_AUX_TRACE)
		return error_set(err, PERF_AUX_REFUSAL);
	if (feature == FEATURE_STAT)
		return error_set(err, "made by `perf stat record`, which takes no samples");
	if (feature == FEATURE_DIRECTORY)
		return error_set(err, "the folders of `perf record --threads` are not supported");
	if (feature > FEATURE_CLOCK || features->seen >> feature & 1)
		return 0;
	features->seen |= UINT64_C(1) << feature;
	read_contents(features->header, features->info, feature, in);
	return 0;
}
