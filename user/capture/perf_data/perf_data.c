#include "capture/perf_data/perf_data.h"

#include <elf.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/event_spec.h"
#include "capture/perf_data/perf_stream.h"
#include "capture/perf_data/recorded_maps.h"

#define OFF_CPU_EVENT_NAME "offcpu-time"

enum {
	MAX_SAMPLED_EVENTS = UINT8_MAX
};

struct perf_data {
	const struct perf_header *header;
	struct capture_info *info;
	struct sample_sink sink;
	struct resolver *resolver;
	struct recorded_maps *maps;
	struct perf_record record;

	uint32_t *listed_as; /* for each of the header's events, its index in the info or NO_ID */
	struct intern *counter_keys;
	uint64_t *counter_values; /* growable array, by the id of the key */

	uint64_t first_ns, last_ns;
	pid_t launched_pid;
	uint64_t ring_losses, ring_losses_summed, throttles;
};

bool perf_data_has_magic(const struct file_bytes *file)
{
	return perf_header_has_magic(file);
}

static void list_event(struct perf_data *session, uint32_t index)
{
	const struct perf_header_event *event = &session->header->events[index];
	struct event_info listed = {
		.name = event->name ? xstrdup(event->name) : event_spec_name(&event->attr),
		.flags = event_spec_flags(&event->attr),
		.frequency_hz = event->attr.freq ? event->attr.sample_freq : 0,
		.period = event->attr.freq ? 0 : event->attr.sample_period,
	};

	if (text_starts_with(listed.name, OFF_CPU_EVENT_NAME))
		listed.flags = EVENT_OFF_CPU | EVENT_COUNTS_NS;
	session->listed_as[index] = arrlenu(session->info->events);
	arrput(session->info->events, listed);
}

/* Dummy events, and all events if there are too many, are listed only once they have a sample. */
static void list_events(struct perf_data *session)
{
	size_t count = arrlenu(session->header->events);

	for (size_t i = 0; i < count; i++) {
		const struct perf_event_attr *attr = &session->header->events[i].attr;
		bool is_dummy =
			attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;

		session->listed_as[i] = NO_ID;
		if (count <= MAX_SAMPLED_EVENTS && (!is_dummy || count == 1))
			list_event(session, i);
	}
}

static void take_resolved(void *context, const struct resolved_sample *sample)
{
	struct perf_data *session = context;

	recorded_maps_note_sample(session->maps, sample);
	if (sample->branch_count)
		session->info->branch_source = BRANCH_SOURCE_HARDWARE;
	session->sink.take(session->sink.context, sample);
}

static int feed_sample(struct perf_data *session, uint32_t index, struct error *err)
{
	struct event *event = &session->record.event;

	if (index == NO_ID) {
		capture_info_add_loss(session->info, "their event is not in the file's header", 1);
		return 0;
	}
	if (session->listed_as[index] == NO_ID) {
		if (arrlenu(session->info->events) == MAX_SAMPLED_EVENTS)
			return error_set(err, "more than %d events have samples",
					 MAX_SAMPLED_EVENTS);
		list_event(session, index);
	}
	event->sample.event = session->listed_as[index];

	/* perf sums blocked time in the kernel, and stamps the sums with the end of time. */
	if (session->info->events[event->sample.event].flags & EVENT_OFF_CPU &&
	    event->time_ns > INT64_MAX)
		event->time_ns = session->last_ns;
	session->first_ns = MIN(session->first_ns, event->time_ns);
	session->last_ns = MAX(session->last_ns, event->time_ns);
	resolver_feed(session->resolver, event);
	return 0;
}

/* How far a counter has moved since its last sample. An inherited one counts for each thread. */
static uint64_t counter_advance(struct perf_data *session, const struct perf_event_attr *attr,
				uint64_t id, uint64_t value)
{
	uint64_t key[] = { id, attr->inherit ? session->record.event.task.tid : 0 };
	uint32_t index = intern_bytes(session->counter_keys, key, sizeof(key));

	if (index == arrlenu(session->counter_values))
		arrput(session->counter_values, 0);

	uint64_t before = session->counter_values[index];
	session->counter_values[index] = value;
	return value >= before ? value - before : value;
}

/* A group's leader samples for all: the record stands for a sample of each member that moved. */
static int feed_counters(struct perf_data *session, const struct perf_event_attr *attr,
			 struct error *err)
{
	const struct perf_counters *counters = &session->record.counters;
	struct raw_sample *sample = &session->record.event.sample;

	for (uint32_t i = 0; i < counters->count; i++) {
		const uint64_t *words = counters->words + (size_t)i * counters->stride;
		uint64_t id = words[counters->id_offset];

		sample->period = counter_advance(session, attr, id, words[0]);
		if (sample->period &&
		    feed_sample(session, idmap_get(&session->header->event_of_id, id), err) < 0)
			return -1;
	}
	return 0;
}

static int take_sample(struct perf_data *session, uint32_t index, struct error *err)
{
	const struct perf_event_attr *attr = &session->header->events[index].attr;
	struct raw_sample *sample = &session->record.event.sample;

	if (attr->sample_type & PERF_SAMPLE_STACK_USER && !sample->copy &&
	    sample->end == STACK_UNCHECKED && attr->exclude_callchain_user) {
		sample->end = STACK_UNSUPPORTED;
		sample->user_chain = &session->record.ip;
		sample->user_depth = !sample->kernel_depth;
	}
	if (session->record.counters.count)
		return feed_counters(session, attr, err);
	return feed_sample(session, index, err);
}

/* A command that perf launched is the first to call exec, which switches the events on. */
static void follow_launched(struct perf_data *session, const struct event *event)
{
	if (event->kind == EVENT_EXEC && !session->launched_pid &&
	    session->header->events->attr.enable_on_exec)
		session->launched_pid = event->task.pid;
	if (event->kind == EVENT_EXIT && session->launched_pid &&
	    event->task.tid == session->launched_pid)
		session->info->ran_to_end = true;
}

static void count_loss(struct perf_data *session, uint32_t type)
{
	const struct perf_record *record = &session->record;

	if (type == PERF_RECORD_LOST)
		session->ring_losses += record->lost;
	else if (!record->event.time_ns) /* perf's own closing sum of the same losses */
		session->ring_losses_summed += record->lost;
	else
		capture_info_add_loss(session->info, "the CPU dropped them", record->lost);
}

static int take_record(void *context, uint32_t index, const struct perf_event_header *bytes,
		       struct error *err)
{
	struct perf_data *session = context;
	struct perf_record *record = &session->record;

	if (index == NO_ID)
		return feed_sample(session, index, err);

	uint16_t machine = session->info->machine;
	const struct arch *arch = machine ? arch_for(machine) : arch_host();

	switch (perf_record_decode(arch, &session->header->events[index].attr, bytes, record)) {
	case RECORD_EVENT:
		if (record->event.kind == EVENT_SAMPLE)
			return take_sample(session, index, err);
		follow_launched(session, &record->event);
		resolver_feed(session->resolver, &record->event);
		break;
	case RECORD_MMAP:
		if (recorded_maps_follow(session->maps, &record->mmap, &record->event))
			resolver_feed(session->resolver, &record->event);
		break;
	case RECORD_LOST:
		count_loss(session, bytes->type);
		break;
	case RECORD_THROTTLE:
		session->throttles++;
		break;
	case RECORD_MALFORMED:
		return error_set(err, "damaged record of type %u: its fields overrun its %u bytes",
				 bytes->type, bytes->size);
	case RECORD_IGNORED:
		break;
	}
	return 0;
}

static void finish_info(const struct perf_data *session)
{
	struct capture_info *info = session->info;

	if (session->last_ns) {
		info->start_ns = session->first_ns;
		info->duration_ns = session->last_ns - session->first_ns;
		if (session->header->clock_to_unix_ns)
			info->started_unix_ns = info->start_ns + session->header->clock_to_unix_ns;
	}
	capture_info_add_loss(info, "perf's ring buffer was full",
			      MAX(session->ring_losses, session->ring_losses_summed));
	if (session->header->is_unfinished) {
		arrput(info->notes, xstrdup("the perf.data file is truncated (was perf killed?); "
					    "its whole records were read"));
		info->ran_to_end = false;
	}
	if (session->throttles) {
		AUTO_FREE char *count = xasprintf("%" PRIu64, session->throttles);

		capture_info_add_fact(info, "times throttled", count);
	}
	recorded_maps_add_notes(session->maps, info);
}

static void session_clear(struct perf_data *session)
{
	resolver_free(session->resolver);
	recorded_maps_free(session->maps);
	free(session->listed_as);
	intern_free(session->counter_keys);
	arrfree(session->counter_values);
}

int perf_data_read(const struct file_bytes *file, struct object_set *objects,
		   struct sample_sink sink, struct capture_info *info, struct error *err)
{
	AUTO_PERF_HEADER struct perf_header header = { 0 };

	info->method = METHOD_PERF_DATA;
	if (perf_header_read(file, &header, info, err) < 0)
		return -1;

	struct perf_data session = {
		.header = &header,
		.info = info,
		.sink = sink,
		.maps = recorded_maps_new(objects, &header),
		.listed_as = xcalloc(arrlenu(header.events), sizeof(*session.listed_as)),
		.counter_keys = intern_new(),
		.first_ns = UINT64_MAX,
	};
	session.resolver = resolver_new(objects, KERNEL_RECORDED,
					(struct sample_sink){ take_resolved, &session });
	list_events(&session);
	tasks_set_comm(resolver_tasks(session.resolver), (struct task_id){ 0, 0 }, "swapper");

	int status = perf_stream_read(file, &header,
				      (struct perf_stream_sink){ take_record, &session }, err);
	if (status == 0)
		finish_info(&session);
	session_clear(&session);
	return status;
}
