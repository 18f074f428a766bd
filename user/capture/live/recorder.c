#include "capture/live/recorder.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "capture/events/event_plan.h"
#include "capture/events/perf_events.h"
#include "capture/live/caught_files.h"
#include "capture/live/host_facts.h"
#include "capture/live/live_maps.h"
#include "capture/live/method.h"
#include "capture/sampler/bpf_capture.h"
#include "capture/sampler/bpf_rings.h"
#include "process/mapping_watch.h"
#include "process/procfs.h"

struct recorder {
	struct capture_source source;
	struct target target;
	struct object_set *objects;
	struct capture_info info;
	struct event_plan plan;
	struct drain *drain;
	struct perf_events *events;
	struct mapping_watch *watch;
	struct bpf_capture *bpf; /* NULL with the stack copy */
	struct caught_files *caught;

	pid_t before_exec; /* the launched process, while it is still a copy of us */
	bool is_sampling;
	bool has_missed_records;
	struct idmap described; /* since records were last missed: the pids read from /proc */

	/* What /proc says of a process goes ahead of the event that first names it. */
	struct event *descriptions;
	size_t descriptions_given;
	const struct event *waiting; /* or NULL */
	struct perf_record record;   /* the last from a perf ring */
};

static struct recorder *recorder_of(struct capture_source *source)
{
	return (struct recorder *)source;
}

/* Reads from /proc a process that we did not see begin, or some of whose records were lost. */
static void describe_if_unknown(struct recorder *recorder, struct tasks *tasks,
				const struct event *event)
{
	pid_t pid = event->kind == EVENT_FORK ? event->parent.pid : event->task.pid;
	bool is_doubtful =
		recorder->has_missed_records && idmap_get(&recorder->described, pid) == NO_ID;

	if (event->kind == EVENT_EXIT)
		idmap_remove(&recorder->described, event->task.tid);
	else if (recorder->has_missed_records && event->kind == EVENT_FORK &&
		 event->task.pid != pid)
		*idmap_slot(&recorder->described, event->task.pid) = true; /* through its parent */
	if (event->kind == EVENT_EXIT || event->kind == EVENT_EXEC ||
	    event->kind == EVENT_WAIT_SUM || (tasks_has_process(tasks, pid) && !is_doubtful) ||
	    pid == recorder->before_exec)
		return;
	if (recorder->has_missed_records)
		*idmap_slot(&recorder->described, pid) = true;
	tasks_space(tasks, pid);
	live_maps_describe(recorder->objects, pid, &recorder->descriptions);
}

/* With a count of 0, some CPU went untracked for a moment, and nothing overflowed. */
static void note_lost_records(struct recorder *recorder, uint64_t count)
{
	if (!recorder->bpf)
		capture_info_add_loss(&recorder->info, RING_FULL_REASON, count);
	else if (count)
		capture_info_add_note(&recorder->info,
				      "Mappings changed faster than they could be followed, and "
				      "were read again from /proc; names around those moments may "
				      "be missing.");
	recorder->has_missed_records = true;
	idmap_clear(&recorder->described);
}

/* NULL for a record that makes no event. */
static const struct event *decode_perf_record(struct recorder *recorder,
					      const struct perf_event_header *header)
{
	uint16_t index = 0;
	const struct perf_event_attr *attr =
		event_rings_attr(perf_events_rings(recorder->events), header, &index);
	struct perf_record *record = &recorder->record;
	AUTO_FD int caught_fd = caught_files_take(recorder->caught, header);
	AUTO_FREE char *link = caught_fd < 0 ? NULL : xasprintf("/proc/self/fd/%d", caught_fd);

	switch (perf_record_decode(arch_host(), attr, header, record)) {
	case RECORD_MMAP:
		if (!record->mmap.is_executable || record->mmap.is_kernel)
			return NULL;
		live_maps_follow(recorder->objects, &record->mmap, link, &record->event);
		return &record->event;
	case RECORD_EVENT:
		if (record->event.kind != EVENT_SAMPLE)
			return &record->event;
		if (recorder->bpf) {
			capture_info_add_loss(&recorder->info,
					      "their thread began as BPF was being attached", 1);
			return NULL;
		}
		record->event.sample.event = index;
		return &record->event;
	case RECORD_LOST:
		note_lost_records(recorder, record->lost);
		return NULL;
	default:
		return NULL;
	}
}

/* Until its exec, a launched process runs our code, which is of no interest. */
static bool is_before_exec(struct recorder *recorder, const struct event *event)
{
	if (event->task.pid == recorder->before_exec && event->kind == EVENT_EXEC)
		recorder->before_exec = -1;
	return event->task.pid == recorder->before_exec;
}

static const struct event *read_event(struct recorder *recorder)
{
	for (const struct order_item *item; (item = drain_next(recorder->drain));) {
		const struct event *event = item->tag == TAG_PERF_RECORD
						    ? decode_perf_record(recorder, item->record)
						    : bpf_capture_decode(recorder->bpf, item);

		if (event && !is_before_exec(recorder, event))
			return event;
	}
	return NULL;
}

/* Stands in for the record that munmap() does not send. Only for when all records have been read.
 */
static const struct event *correct_mapping(struct recorder *recorder, struct tasks *tasks)
{
	uint64_t horizon_ns = recorder->source.horizon_ns;
	struct mapping_correction correction;

	if (!mapping_watch_next(recorder->watch, tasks, horizon_ns, &correction))
		return NULL;
	recorder->record.event = (struct event){ EVENT_MAP,
						 horizon_ns,
						 { correction.pid, correction.pid },
						 .mapping = correction.mapping };
	return &recorder->record.event;
}

static const struct event *next_event(struct capture_source *source, struct tasks *tasks)
{
	struct recorder *recorder = recorder_of(source);

	if (recorder->descriptions_given == arrlenu(recorder->descriptions)) {
		arrfree(recorder->descriptions);
		recorder->descriptions_given = 0;
	}
	if (!recorder->descriptions && !recorder->waiting &&
	    (recorder->waiting = read_event(recorder)))
		describe_if_unknown(recorder, tasks, recorder->waiting);
	if (recorder->descriptions)
		return &recorder->descriptions[recorder->descriptions_given++];
	return TAKE(recorder->waiting) ?: correct_mapping(recorder, tasks);
}

static void learn(struct capture_source *source, struct tasks *tasks, const struct event *event,
		  const struct resolved_sample *sample)
{
	if (event->kind == EVENT_MAP)
		mapping_watch_follow(recorder_of(source)->watch, event->task.pid, &event->mapping);
	if (recorder_of(source)->bpf)
		bpf_capture_learn(recorder_of(source)->bpf, tasks, event, sample);
}

static void forget(struct capture_source *source, const struct object *object)
{
	if (recorder_of(source)->bpf)
		bpf_capture_forget(recorder_of(source)->bpf, object);
}

struct capture_source *recorder_source(struct recorder *recorder)
{
	return &recorder->source;
}

static void read_rings(void *context, struct drain *drain)
{
	struct recorder *recorder = context;

	perf_events_read(recorder->events);
	if (caught_files_add(recorder->caught, perf_events_rings(recorder->events),
			     drain_items_read(drain)))
		drain_hurry(drain);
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

static int plan_for(struct recorder *recorder, enum capture_method method,
		    const struct record_config *config, struct error *err)
{
	event_plan_clear(&recorder->plan);
	capture_info_clear(&recorder->info);
	recorder->info.method = method;
	if (event_plan_make(config, &recorder->target, &recorder->info, &recorder->plan, err) < 0)
		return -1;
	if (!recorder->plan.attrs[0].exclude_kernel)
		object_set_prefetch_kernel(recorder->objects);
	return 0;
}

static int load_bpf(struct recorder *recorder, const struct record_config *config,
		    struct error *why_not)
{
	struct bpf_capture_config bpf_config = {
		.record = config,
		.target = &recorder->target,
		.drain = recorder->drain,
		.info = &recorder->info,
	};

	if (bpf_capture_open(&bpf_config, &recorder->bpf, why_not) == 0)
		return 0;
	bpf_capture_free(TAKE(recorder->bpf));
	return -1;
}

/* `why` completes "because ...". */
static int do_without_bpf(struct recorder *recorder, const struct record_config *config,
			  const char *why, struct error *err)
{
	const char *needy = event_plan_need_for_bpf(config);

	if (config->method == CHOOSE_BPF)
		return error_set(err, "cannot record with BPF, because %s", why);
	if (needy)
		return error_set(err, "only BPF can record %s, but %s", needy, why);
	if (plan_for(recorder, METHOD_STACK_COPY, config, err) < 0)
		return -1;
	if (config->method == CHOOSE_BEST)
		capture_info_add_note(&recorder->info, "The stack copy is used, because %s.", why);
	return 0;
}

/* Plans the events for BPF and loads it, or else plans them for the stack copy. */
static int choose_method(struct recorder *recorder, const struct record_config *config,
			 struct error *err)
{
	struct error why_not;

	if (config->method == CHOOSE_STACK_COPY)
		return do_without_bpf(recorder, config, "--method stack-copy rules it out", err);
	if (method_check_bpf(&why_not) < 0)
		return do_without_bpf(recorder, config, why_not.message, err);
	if (plan_for(recorder, METHOD_BPF, config, err) < 0)
		return -1;
	if (load_bpf(recorder, config, &why_not) < 0)
		return do_without_bpf(recorder, config, why_not.message, err);
	return 0;
}

static int open_events(struct recorder *recorder, struct error *err)
{
	const struct bpf_programs *programs =
		recorder->bpf ? bpf_capture_programs(recorder->bpf) : NULL;
	struct perf_events_config events_config = {
		.target = &recorder->target,
		.plan = &recorder->plan,
		.program_fd = programs ? bpf_programs_handles(programs)->sample_program : -1,
		.outlet = { recorder->drain, TAG_PERF_RECORD, is_followed, recorder },
	};
	if (perf_events_open(&events_config, &recorder->events, err) < 0)
		return -1;
	return drain_start(recorder->drain, err);
}

/* Records are already being kept, so whatever changes during this is played over it later. */
static void describe_target(struct recorder *recorder)
{
	const struct target *target = &recorder->target;

	if (target->kind == TARGET_SYSTEM) {
		AUTO_ARRAY pid_t *everyone = procfs_processes();

		array_for_each(pid, everyone)
			live_maps_describe(recorder->objects, *pid, &recorder->descriptions);
	}
	array_for_each(pid, target->processes)
		live_maps_describe(recorder->objects, *pid, &recorder->descriptions);
	array_for_each(thread, target->threads)
		live_maps_describe(recorder->objects, thread->pid, &recorder->descriptions);
}

int recorder_open(const struct record_config *config, struct object_set *objects,
		  struct recorder **out, struct error *err)
{
	static const struct source_operations operations = { next_event, learn, forget };
	AUTO(recorder) *recorder = NEW(struct recorder);

	recorder->objects = objects;
	recorder->watch = mapping_watch_new(objects);
	recorder->caught = caught_files_new();
	recorder->source = (struct capture_source){ &operations, .kernel = KERNEL_RUNNING };
	recorder->before_exec = config->launched_pid ?: -1;
	if (target_resolve(config, &recorder->target, err) < 0 ||
	    drain_new(read_rings, recorder, &recorder->drain, err) < 0 ||
	    choose_method(recorder, config, err) < 0 || open_events(recorder, err) < 0)
		return -1;
	host_facts_add(&recorder->info);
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
	mapping_watch_free(recorder->watch);
	caught_files_free(recorder->caught);
	arrfree(recorder->descriptions);
	target_clear(&recorder->target);
	capture_info_clear(&recorder->info);
	idmap_clear(&recorder->described);
	event_plan_clear(&recorder->plan);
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
	recorder->source.horizon_ns = drain_collect(recorder->drain);
	if (recorder->bpf)
		bpf_capture_poll(recorder->bpf);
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
	perf_events_describe(recorder->events, &recorder->info);
}

struct capture_info *recorder_info(struct recorder *recorder)
{
	return &recorder->info;
}
