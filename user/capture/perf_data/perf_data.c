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
	struct capture_source source;
	struct perf_header header;
	struct capture_info *info;
	const struct arch *arch; /* NULL if the recording's is not one that we know */
	struct perf_stream *stream;
	struct recorded_maps *maps;
	struct error fault; /* its message is empty until there is one */

	struct perf_record record;
	const struct perf_event_attr *attr; /* the record's */
	uint32_t counters_left;		    /* of the record's, each of which may be a sample */
	bool has_named_idle_task;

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

static void list_event(struct perf_data *data, uint32_t index)
{
	const struct perf_header_event *event = &data->header.events[index];
	struct event_info listed = {
		.name = event->name ? xstrdup(event->name) : event_spec_name(&event->attr),
		.flags = event_spec_flags(&event->attr),
		.frequency_hz = event->attr.freq ? event->attr.sample_freq : 0,
		.period = event->attr.freq ? 0 : event->attr.sample_period,
	};

	if (text_starts_with(listed.name, OFF_CPU_EVENT_NAME))
		listed.flags = EVENT_OFF_CPU | EVENT_COUNTS_NS;
	data->listed_as[index] = arrlenu(data->info->events);
	arrput(data->info->events, listed);
}

/* Dummy events, and all events if there are too many, are listed only once they have a sample. */
static void list_events(struct perf_data *data)
{
	size_t count = arrlenu(data->header.events);

	for (size_t i = 0; i < count; i++) {
		const struct perf_event_attr *attr = &data->header.events[i].attr;
		bool is_dummy =
			attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;

		data->listed_as[i] = NO_ID;
		if (count <= MAX_SAMPLED_EVENTS && (!is_dummy || count == 1))
			list_event(data, i);
	}
}

/* Returns whether the record is a sample, of the header's event `index`, that can be given out. */
static bool settle_sample(struct perf_data *data, uint32_t index)
{
	struct event *event = &data->record.event;

	if (index == NO_ID) {
		capture_info_add_loss(data->info, "their event is not in the file's header", 1);
		return false;
	}
	if (data->listed_as[index] == NO_ID) {
		if (arrlenu(data->info->events) == MAX_SAMPLED_EVENTS) {
			error_format(&data->fault, "more than %d events have samples",
				     MAX_SAMPLED_EVENTS);
			return false;
		}
		list_event(data, index);
	}
	event->sample.event = data->listed_as[index];

	/* perf sums blocked time in the kernel, and stamps the sums with the end of time. */
	if (data->info->events[event->sample.event].flags & EVENT_OFF_CPU &&
	    event->time_ns > INT64_MAX)
		event->time_ns = data->last_ns;
	data->first_ns = MIN(data->first_ns, event->time_ns);
	data->last_ns = MAX(data->last_ns, event->time_ns);
	return true;
}

/* How far a counter has moved since its last sample. An inherited one counts for each thread. */
static uint64_t counter_advance(struct perf_data *data, const struct perf_event_attr *attr,
				uint64_t id, uint64_t value)
{
	uint64_t key[] = { id, attr->inherit ? data->record.event.task.tid : 0 };
	uint32_t index = intern_bytes(data->counter_keys, key, sizeof(key));

	if (index == arrlenu(data->counter_values))
		arrput(data->counter_values, 0);

	uint64_t before = data->counter_values[index];
	data->counter_values[index] = value;
	return value >= before ? value - before : value;
}

/* A group's leader samples for all: the record stands for a sample of each member that moved. */
static bool take_counter(struct perf_data *data)
{
	const struct perf_counters *counters = &data->record.counters;
	size_t index = counters->count - data->counters_left--;
	const uint64_t *words = counters->words + index * counters->stride;
	uint64_t id = words[counters->id_offset];
	struct raw_sample *sample = &data->record.event.sample;

	sample->period = counter_advance(data, data->attr, id, words[0]);
	return sample->period && settle_sample(data, idmap_get(&data->header.event_of_id, id));
}

static bool take_sample(struct perf_data *data, uint32_t index)
{
	const struct perf_event_attr *attr = data->attr;
	struct raw_sample *sample = &data->record.event.sample;

	if (attr->sample_type & PERF_SAMPLE_STACK_USER && !sample->copy &&
	    sample->end == STACK_UNCHECKED && attr->exclude_callchain_user) {
		sample->end = STACK_UNSUPPORTED;
		sample->user_chain = &data->record.ip;
		sample->user_depth = !sample->kernel_depth;
	}
	data->counters_left = data->record.counters.count;
	return !data->counters_left && settle_sample(data, index);
}

/* A command that perf launched is the first to call exec, which switches the events on. */
static void follow_launched(struct perf_data *data, const struct event *event)
{
	if (event->kind == EVENT_EXEC && !data->launched_pid &&
	    data->header.events->attr.enable_on_exec)
		data->launched_pid = event->task.pid;
	if (event->kind == EVENT_EXIT && data->launched_pid &&
	    event->task.tid == data->launched_pid)
		data->info->ran_to_end = true;
}

static void count_loss(struct perf_data *data, uint32_t type)
{
	const struct perf_record *record = &data->record;

	if (type == PERF_RECORD_LOST)
		data->ring_losses += record->lost;
	else if (!record->event.time_ns) /* perf's own closing sum of the same losses */
		data->ring_losses_summed += record->lost;
	else
		capture_info_add_loss(data->info, "the CPU dropped them", record->lost);
}

/* Returns whether the record makes an event. */
static bool take_record(struct perf_data *data, const struct stream_record *taken)
{
	const struct perf_event_header *bytes = taken->bytes;
	struct perf_record *record = &data->record;

	if (taken->event == NO_ID)
		return settle_sample(data, NO_ID);

	data->attr = &data->header.events[taken->event].attr;
	switch (perf_record_decode(data->arch, data->attr, bytes, record)) {
	case RECORD_EVENT:
		follow_launched(data, &record->event);
		return record->event.kind != EVENT_SAMPLE || take_sample(data, taken->event);
	case RECORD_MMAP:
		return recorded_maps_follow(data->maps, &record->mmap, &record->event);
	case RECORD_LOST:
		count_loss(data, bytes->type);
		break;
	case RECORD_THROTTLE:
		data->throttles++;
		break;
	case RECORD_MALFORMED:
		error_format(&data->fault,
			     "damaged record of type %u: its fields overrun its %u bytes",
			     bytes->type, bytes->size);
		break;
	case RECORD_IGNORED:
		break;
	}
	return false;
}

static const struct event *next_event(struct capture_source *source, struct tasks *tasks UNUSED)
{
	static const struct event idle_task = { .kind = EVENT_COMM, .comm = IDLE_COMM };
	struct perf_data *data = (struct perf_data *)source;
	struct stream_record taken;
	bool is_event = false;

	if (!TAKE_LEAVING(data->has_named_idle_task, true))
		return &idle_task;
	while (!is_event && !data->fault.message[0]) {
		if (data->counters_left)
			is_event = take_counter(data);
		else if (perf_stream_next(data->stream, &taken, &data->fault) > 0)
			is_event = take_record(data, &taken);
		else
			break;
	}
	return is_event ? &data->record.event : NULL;
}

static void learn(struct capture_source *source, struct tasks *tasks UNUSED,
		  const struct event *event UNUSED, const struct resolved_sample *sample)
{
	struct perf_data *data = (struct perf_data *)source;

	if (!sample)
		return;
	recorded_maps_note_sample(data->maps, sample);
	if (sample->branch_count)
		data->info->branch_source = BRANCH_SOURCE_HARDWARE;
}

int perf_data_finish(struct perf_data *data, struct error *err)
{
	struct capture_info *info = data->info;

	if (data->fault.message[0]) {
		*err = data->fault;
		return -1;
	}
	if (data->last_ns) {
		info->start_ns = data->first_ns;
		info->duration_ns = data->last_ns - data->first_ns;
		if (data->header.clock_to_unix_ns)
			info->started_unix_ns = info->start_ns + data->header.clock_to_unix_ns;
	}
	capture_info_add_loss(info, "perf's ring buffer was full",
			      MAX(data->ring_losses, data->ring_losses_summed));
	if (data->header.is_unfinished) {
		arrput(info->notes, xstrdup("the perf.data file is truncated (was perf killed?); "
					    "its whole records were read"));
		info->ran_to_end = false;
	}
	if (data->throttles) {
		AUTO_FREE char *count = xasprintf("%" PRIu64, data->throttles);

		capture_info_add_fact(info, "times throttled", count);
	}
	recorded_maps_add_notes(data->maps, info);
	return 0;
}

int perf_data_open(const struct file_bytes *file, struct object_set *objects,
		   struct capture_info *info, struct perf_data **out, struct error *err)
{
	static const struct source_operations operations = { .next = next_event, .learn = learn };
	AUTO(perf_data) *data = NEW(struct perf_data);

	info->method = METHOD_PERF_DATA;
	if (perf_header_read(file, &data->header, info, err) < 0)
		return -1;
	data->source = (struct capture_source){ &operations, .kernel = KERNEL_RECORDED };
	data->info = info;
	data->arch = info->machine ? arch_for(info->machine) : arch_host();
	data->stream = perf_stream_new(file, &data->header);
	data->maps = recorded_maps_new(objects, &data->header);
	data->listed_as = xcalloc(arrlenu(data->header.events), sizeof(*data->listed_as));
	data->counter_keys = intern_new();
	data->first_ns = UINT64_MAX;
	list_events(data);
	*out = TAKE(data);
	return 0;
}

void perf_data_free(struct perf_data *data)
{
	if (!data)
		return;
	perf_stream_free(data->stream);
	recorded_maps_free(data->maps);
	perf_header_clear(&data->header);
	free(data->listed_as);
	intern_free(data->counter_keys);
	arrfree(data->counter_values);
	free(data);
}

struct capture_source *perf_data_source(struct perf_data *data)
{
	return &data->source;
}
