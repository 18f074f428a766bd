#include "capture/live/recorder.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "capture/live/bpf_capture.h"
#include "capture/live/bpf_rings.h"
#include "capture/live/event_plan.h"
#include "capture/live/host_facts.h"
#include "capture/live/perf_events.h"
#include "process/procfs.h"

struct recorder {
	struct target target;
	struct object_set *objects;
	struct sample_sink sink;
	struct capture_info info;
	struct perf_event_attr *attrs;
	struct resolver *resolver;
	struct drain *drain;
	struct perf_events *events;
	struct bpf_capture *bpf; /* NULL where BPF is not permitted */

	pid_t before_exec; /* the launched process, while it is still a copy of us */
	bool is_sampling;
	bool has_missed_records;
	struct idmap described; /* since records were last missed: the pids read from /proc */
};

static void feed_as_is(void *context, const struct event *event)
{
	struct recorder *recorder = context;

	resolver_feed(recorder->resolver, event);
	if (recorder->bpf && event->kind != EVENT_SAMPLE)
		bpf_capture_follow(recorder->bpf, event);
}

/* Reads from /proc a process that we did not see begin, or some of whose records were lost. */
static void ensure_described(struct recorder *recorder, pid_t pid)
{
	struct tasks *tasks = resolver_tasks(recorder->resolver);
	bool is_doubtful =
		recorder->has_missed_records && idmap_get(&recorder->described, pid) == NO_ID;

	if ((tasks_has_process(tasks, pid) && !is_doubtful) || pid == recorder->before_exec)
		return;
	if (recorder->has_missed_records)
		*idmap_slot(&recorder->described, pid) = true;
	tasks_space(tasks, pid);
	if (pid == 0)
		tasks_set_comm(tasks, (struct task_id){ 0, 0 }, "swapper");
	else
		live_maps_describe(recorder->objects, pid, feed_as_is, recorder);
}

static void feed(void *context, const struct event *event)
{
	struct recorder *recorder = context;

	if (event->task.pid == recorder->before_exec) {
		if (event->kind != EVENT_EXEC)
			return;
		recorder->before_exec = -1;
	}
	if (event->kind == EVENT_FORK)
		ensure_described(recorder, event->parent.pid);
	else if (event->kind == EVENT_EXIT)
		idmap_remove(&recorder->described, event->task.tid);
	else if (event->kind != EVENT_EXEC)
		ensure_described(recorder, event->task.pid);
	feed_as_is(recorder, event);
}

static void note_lost_records(struct recorder *recorder, uint64_t count)
{
	if (!recorder->bpf)
		capture_info_add_loss(&recorder->info, "the ring buffer was full", count);
	else if (!recorder->has_missed_records)
		arrput(recorder->info.notes,
		       xstrdup("Mappings changed faster than they could be followed, and were read "
			       "again from /proc; names around those moments may be missing."));
	recorder->has_missed_records = true;
	idmap_clear(&recorder->described);
}

static void deliver_perf_record(struct recorder *recorder, const struct perf_event_header *header)
{
	uint16_t index = 0;
	const struct perf_event_attr *attr = perf_events_attr(recorder->events, header, &index);
	struct perf_record record;
	struct event *event = &record.event;

	switch (perf_record_decode(arch_host(), attr, header, &record)) {
	case RECORD_MMAP:
		if (!record.mmap.is_executable || record.mmap.is_kernel)
			break;
		ensure_described(recorder, event->task.pid);
		live_maps_follow(recorder->objects, &record.mmap, event);
		feed(recorder, event);
		break;
	case RECORD_EVENT:
		if (event->kind == EVENT_SAMPLE)
			event->sample.event = index;
		feed(recorder, event);
		break;
	case RECORD_LOST:
		note_lost_records(recorder, record.lost);
		break;
	default:
		break;
	}
}

static void deliver(void *context, const struct order_item *item)
{
	struct recorder *recorder = context;

	if (item->tag == TAG_PERF_RECORD)
		deliver_perf_record(recorder, item->record);
	else
		bpf_capture_deliver(recorder->bpf, item);
}

static void take_resolved(void *context, const struct resolved_sample *sample)
{
	struct recorder *recorder = context;

	if (recorder->bpf)
		bpf_capture_take(recorder->bpf, sample);
	else
		recorder->sink.take(recorder->sink.context, sample);
}

static void read_rings(void *context, struct drain *drain)
{
	struct recorder *recorder = context;

	perf_events_read(recorder->events, drain, TAG_PERF_RECORD);
	if (recorder->bpf)
		bpf_capture_read(recorder->bpf);
}

static bool is_followed(const void *context, pid_t pid)
{
	const struct recorder *recorder = context;

	/* Otherwise the kernel sends only the target's records. */
	if (recorder->bpf && recorder->target.kind != TARGET_SYSTEM)
		return bpf_programs_follow(bpf_capture_programs(recorder->bpf), pid) ||
		       target_has_thread_in(&recorder->target, pid);
	return true;
}

static int open_sources(struct recorder *recorder, const struct record_config *config,
			struct error *err)
{
	struct bpf_capture_config bpf_config = {
		.record = config,
		.target = &recorder->target,
		.drain = recorder->drain,
		.resolver = recorder->resolver,
		.info = &recorder->info,
		.sink = recorder->sink,
		.feed = feed,
		.feed_context = recorder,
	};
	if (recorder->info.method == METHOD_BPF &&
	    bpf_capture_open(&bpf_config, &recorder->bpf, err) < 0)
		return -1;

	const struct bpf_programs *programs =
		recorder->bpf ? bpf_capture_programs(recorder->bpf) : NULL;
	struct perf_events_config events_config = {
		.target = &recorder->target,
		.attrs = recorder->attrs,
		.names = recorder->info.events,
		.program_fd = programs ? bpf_programs_handles(programs)->sample_program : -1,
		.per_task = config->per_task,
		.is_followed = is_followed,
		.filter_context = recorder,
	};
	if (perf_events_open(&events_config, &recorder->events, err) < 0)
		return -1;
	perf_events_watch(recorder->events, recorder->drain);
	return drain_start(recorder->drain, err);
}

/* Records are already being kept, so whatever changes during this is played over it later. */
static void describe_target(struct recorder *recorder)
{
	const struct target *target = &recorder->target;

	if (target->kind == TARGET_SYSTEM) {
		AUTO_ARRAY pid_t *everyone = procfs_processes();

		array_for_each(pid, everyone)
			ensure_described(recorder, *pid);
	}
	array_for_each(pid, target->processes)
		ensure_described(recorder, *pid);
	array_for_each(thread, target->threads)
		ensure_described(recorder, thread->pid);
}

int recorder_open(const struct record_config *config, struct object_set *objects,
		  struct sample_sink sink, struct recorder **out, struct error *err)
{
	AUTO(recorder) *recorder = NEW(struct recorder);
	struct capture_info *info = &recorder->info;

	recorder->objects = objects;
	recorder->sink = sink;
	recorder->before_exec = config->launched_pid ?: -1;
	recorder->resolver = resolver_new(objects, KERNEL_RUNNING,
					  (struct sample_sink){ take_resolved, recorder });
	if (target_resolve(config, &recorder->target, err) < 0)
		return -1;

	info->method = bpf_programs_are_permitted() ? METHOD_BPF : METHOD_STACK_COPY;
	if (config->off_cpu && info->method != METHOD_BPF)
		return error_set(err, "--off-cpu needs BPF, which is not permitted; use sudo");
	if (event_plan_make(config, info, &recorder->attrs, err) < 0)
		return -1;
	if (!recorder->attrs[0].exclude_kernel)
		object_set_expect_kernel(objects);
	if (drain_new(read_rings, recorder, &recorder->drain, err) < 0 ||
	    open_sources(recorder, config, err) < 0)
		return -1;
	host_facts_add(info);
	describe_target(recorder);
	*out = TAKE(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	drain_free(recorder->drain);
	perf_events_free(recorder->events);
	bpf_capture_free(recorder->bpf);
	resolver_free(recorder->resolver);
	target_clear(&recorder->target);
	capture_info_clear(&recorder->info);
	idmap_clear(&recorder->described);
	arrfree(recorder->attrs);
	free(recorder);
}

void recorder_start(struct recorder *recorder)
{
	recorder->info.started_unix_ns = clock_read_ns(CLOCK_REALTIME);
	recorder->info.start_ns = clock_now_ns();
	recorder->is_sampling = true;
	perf_events_set_sampling(recorder->events, true);
	if (recorder->bpf)
		bpf_capture_start(recorder->bpf);
}

int recorder_fd(const struct recorder *recorder)
{
	return drain_fd(recorder->drain);
}

static void update_duration(struct recorder *recorder)
{
	if (recorder->is_sampling)
		recorder->info.duration_ns = clock_now_ns() - recorder->info.start_ns;
}

void recorder_poll(struct recorder *recorder)
{
	update_duration(recorder);
	drain_deliver(recorder->drain, deliver, recorder);
	if (recorder->bpf)
		bpf_capture_count_losses(recorder->bpf);
}

static void note_throttling(struct recorder *recorder)
{
	uint64_t throttled_ns = perf_events_throttled_ns(recorder->events);
	const struct event_info *event = &recorder->info.events[0];
	double rate_hz = (double)event->frequency_hz;

	if (!throttled_ns)
		return;
	if (!rate_hz && event->flags & EVENT_COUNTS_NS)
		rate_hz = (double)NS_PER_SECOND / (double)event->period;
	capture_info_add_loss(&recorder->info, "the kernel throttled sampling",
			      (uint64_t)(rate_hz * (double)throttled_ns / NS_PER_SECOND));
	arrput(recorder->info.notes,
	       xasprintf(
		       "The kernel paused sampling for %.3f s, as it came too often; lower the rate.",
		       (double)throttled_ns / NS_PER_SECOND));
}

void recorder_stop(struct recorder *recorder)
{
	perf_events_set_sampling(recorder->events, false);
	if (recorder->bpf)
		bpf_capture_stop(recorder->bpf);
	update_duration(recorder);
	recorder->is_sampling = false;

	drain_stop(recorder->drain);
	recorder_poll(recorder);
	if (recorder->bpf)
		bpf_capture_finish(recorder->bpf);
	note_throttling(recorder);
}

struct capture_info *recorder_info(struct recorder *recorder)
{
	return &recorder->info;
}
