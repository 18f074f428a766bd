#include "capture/perf_record.h"

#include <sys/mman.h>

#include "base/text.h"
#include "capture/perf_sample.h"

/* On PERF_RECORD_LOST_SAMPLES: perf's own filter dropped them, as it was asked to. */
#define MISC_DROPPED_BY_FILTER (1 << 15)

/* The fields that end every record but a sample, if the event has sample_id_all. */
#define TRAILER_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define TRAILER_AFTER_TIME (PERF_SAMPLE_ID | TRAILER_AFTER_ID)

/* The fields that open a sample. */
#define SAMPLE_BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define SAMPLE_BEFORE_ID (SAMPLE_BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)

/* A word that has the fields `before` ahead of it in a sample, and `after` behind it elsewhere. */
static inline uint64_t peek_word(const struct perf_event_attr *attr, const uint8_t *record,
				 uint64_t before, uint64_t after)
{
	struct perf_event_header header;
	size_t offset;
	uint64_t word;

	memcpy(&header, record, sizeof(header));
	if (header.type == PERF_RECORD_SAMPLE)
		offset = sizeof(header) + 8 * __builtin_popcount(attr->sample_type & before);
	else if (attr->sample_id_all)
		offset = header.size - 8 - 8 * __builtin_popcount(attr->sample_type & after);
	else
		return 0;
	if (offset < sizeof(header) || offset > header.size - sizeof(word))
		return 0;
	memcpy(&word, record + offset, sizeof(word));
	return word;
}

uint64_t perf_record_time(const struct perf_event_attr *attr, const void *record)
{
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return peek_word(attr, record, SAMPLE_BEFORE_TIME, TRAILER_AFTER_TIME);
}

uint64_t perf_record_id(const struct perf_event_attr *attr, const void *record)
{
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return peek_word(attr, record, 0, 0);
	if (attr->sample_type & PERF_SAMPLE_ID)
		return peek_word(attr, record, SAMPLE_BEFORE_ID, TRAILER_AFTER_ID);
	return 0;
}

static struct task_id read_task(struct reader *in)
{
	struct task_id task;

	task.pid = (pid_t)reader_u32(in);
	task.tid = (pid_t)reader_u32(in);
	return task;
}

static void read_file_identity(uint16_t misc, struct reader *in, struct perf_mmap *mmap)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = reader_u32(in);
		const void *bytes = reader_bytes(in, BUILD_ID_MAX);

		if (bytes)
			mmap->build_id = build_id_of(bytes, size);
	} else {
		mmap->major = reader_u32(in);
		mmap->minor = reader_u32(in);
		mmap->inode = reader_u64(in);
		reader_u64(in); /* its generation */
	}
}

static enum perf_record_kind decode_mmap(const struct perf_event_header *header, struct reader *in,
					 struct perf_record *out)
{
	unsigned cpu_mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct perf_mmap *mmap = &out->mmap;

	if (cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL || cpu_mode == PERF_RECORD_MISC_GUEST_USER)
		return RECORD_IGNORED;
	*mmap = (struct perf_mmap){
		.is_executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA),
		.is_kernel = cpu_mode == PERF_RECORD_MISC_KERNEL,
	};
	out->event.kind = EVENT_MAP;
	out->event.task = read_task(in);
	mmap->start = reader_u64(in);
	mmap->size = reader_u64(in);
	mmap->file_offset = reader_u64(in);
	if (header->type == PERF_RECORD_MMAP2) {
		read_file_identity(header->misc, in, mmap);
		reader_bytes(in, 4); /* protection */
		mmap->is_shared = reader_u32(in) & MAP_SHARED;
	}
	mmap->path = reader_string(in);
	return RECORD_MMAP;
}

/* Code that the kernel generated, such as a BPF program, is a mapping named after its symbol. */
static enum perf_record_kind decode_kernel_symbol(struct reader *in, struct perf_record *out)
{
	out->event.kind = EVENT_MAP;
	out->event.task = (struct task_id){ KERNEL_PID, KERNEL_PID };
	out->mmap = (struct perf_mmap){ .is_executable = true, .is_kernel = true };
	out->mmap.start = reader_u64(in);
	out->mmap.size = reader_u32(in);
	reader_bytes(in, 2); /* its type */
	bool is_removed = reader_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	out->mmap.path = reader_string(in);
	return is_removed ? RECORD_IGNORED : RECORD_MMAP;
}

static enum perf_record_kind decode_task_change(const struct perf_event_header *header,
						struct reader *in, struct event *event)
{
	struct task_id pids = read_task(in), tids = read_task(in); /* its own, then its parent's */
	uint64_t time_ns = reader_u64(in);

	event->kind = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
	event->time_ns = event->time_ns ?: time_ns;
	event->task = (struct task_id){ pids.pid, tids.pid };
	event->parent = (struct task_id){ pids.tid, tids.tid };

	/* perf makes these up for processes that were running already. They inherit nothing. */
	if (event->kind == EVENT_FORK && header->misc & PERF_RECORD_MISC_FORK_EXEC &&
	    event->task.pid != event->parent.pid)
		return RECORD_IGNORED;
	return RECORD_EVENT;
}

static enum perf_record_kind decode_side_band(const struct perf_event_header *header,
					      struct reader *in, struct perf_record *out)
{
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_mmap(header, in, out);
	case PERF_RECORD_KSYMBOL:
		return decode_kernel_symbol(in, out);
	case PERF_RECORD_COMM:
		out->event.kind =
			header->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_COMM;
		out->event.task = read_task(in);
		event_set_comm(&out->event, reader_string(in) ?: "");
		return RECORD_EVENT;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return decode_task_change(header, in, &out->event);
	case PERF_RECORD_LOST:
		reader_u64(in); /* the event's id */
		out->lost = reader_u64(in);
		return RECORD_LOST;
	case PERF_RECORD_LOST_SAMPLES:
		out->lost = reader_u64(in);
		return header->misc & MISC_DROPPED_BY_FILTER ? RECORD_IGNORED : RECORD_LOST;
	case PERF_RECORD_THROTTLE:
		return RECORD_THROTTLE;
	default:
		return RECORD_IGNORED;
	}
}

enum perf_record_kind perf_record_decode(const struct arch *arch,
					 const struct perf_event_attr *attr,
					 const struct perf_event_header *header,
					 struct perf_record *out)
{
	if (header->size < sizeof(*header))
		return RECORD_MALFORMED;

	struct reader in = reader_of(header + 1, header->size - sizeof(*header));
	if (header->type == PERF_RECORD_SAMPLE) {
		unsigned cpu_mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;

		return perf_sample_decode(arch, attr, cpu_mode, &in, out) ? RECORD_EVENT
									  : RECORD_MALFORMED;
	}

	out->event.time_ns = perf_record_time(attr, header);
	enum perf_record_kind kind = decode_side_band(header, &in, out);
	return in.failed ? RECORD_MALFORMED : kind;
}

bool perf_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/anon_hugepage", "/dev/zero", "/SYSV" };

	if (path[0] != '/')
		return strcmp(path, "[vdso]") != 0;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts_with(path, prefixes[i]))
			return true;
	}
	return false;
}
