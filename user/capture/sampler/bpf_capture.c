#include "capture/sampler/bpf_capture.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/sampler/bpf_rings.h"
#include "capture/sampler/code_feed.h"
#include "capture/sampler/publisher.h"
#include "capture/sampler/sleepers.h"

#define SWEEP_DELAY_NS (100 * NS_PER_MS)

struct bpf_capture {
	struct bpf_capture_config config;
	struct bpf_programs *programs;
	struct bpf_rings *rings;
	struct row_upload *rows;
	struct publisher *publisher;
	struct code_feed *code; /* NULL unless branches are emulated */
	int off_cpu_event;	/* -1 unless blocked time is recorded */
	uint64_t stopped_ns;
	uint64_t sweep_ns; /* when to look for waits in code that has been unmapped; or 0 */
	uint64_t losses_counted[LOSS_CAUSE_COUNT];

	/* The item that was last decoded. */
	const struct sample_record *record;
	struct bpf_sample decoded;
};

int bpf_capture_open(const struct bpf_capture_config *config, struct bpf_capture **out,
		     struct error *err)
{
	struct bpf_capture *capture = *out = NEW(struct bpf_capture);

	capture->config = *config;
	if (bpf_programs_load(config->record, config->target, config->info, &capture->programs,
			      err) < 0)
		return -1;

	const struct bpf_handles *handles = bpf_programs_handles(capture->programs);
	capture->rows = row_upload_new(handles->rows, handles->max_parts);
	capture->publisher = publisher_new(handles->spaces, capture->rows);
	if (config->info->branch_source == BRANCH_SOURCE_EMULATED)
		capture->code = code_feed_new(handles, config->record->branch_interval);
	capture->off_cpu_event = capture_info_find_event(config->info, EVENT_OFF_CPU);
	return bpf_rings_open(handles, config->drain, &capture->rings, err);
}

void bpf_capture_free(struct bpf_capture *capture)
{
	if (!capture)
		return;
	code_feed_free(capture->code);
	publisher_free(capture->publisher);
	row_upload_free(capture->rows);
	bpf_rings_free(capture->rings);
	bpf_programs_free(capture->programs);
	free(capture);
}

const struct bpf_programs *bpf_capture_programs(const struct bpf_capture *capture)
{
	return capture->programs;
}

void bpf_capture_start(struct bpf_capture *capture)
{
	if (capture->off_cpu_event < 0)
		return;
	bpf_programs_set_waits(capture->programs, true);
	sleepers_add_stacks(capture->programs, capture->config.drain);
}

void bpf_capture_stop(struct bpf_capture *capture)
{
	bpf_programs_set_waits(capture->programs, false);
	capture->stopped_ns = clock_now_ns();
}

void bpf_capture_finish(struct bpf_capture *capture)
{
	if (capture->off_cpu_event >= 0)
		sleepers_add_sums(capture->programs, capture->stopped_ns, capture->config.drain);
	if (capture->code)
		code_feed_describe(capture->code, capture->config.info);
	code_feed_free(TAKE(capture->code)); /* before debug information needs the memory */
}

void bpf_capture_read(struct bpf_capture *capture)
{
	bpf_rings_read(capture->rings);
}

static struct event sum_event(const struct wait_record *record)
{
	const struct wait_sum *sum = &record->sum;

	return (struct event){
		.kind = EVENT_WAIT_SUM,
		.time_ns = sum->first_ns,
		.waits = { sum->stack_id, sum->total_ns, sum->count, record->is_last },
	};
}

const struct event *bpf_capture_decode(struct bpf_capture *capture, const struct order_item *item)
{
	struct event *event = &capture->decoded.event;

	if (item->tag == TAG_WAIT_SUM) {
		*event = sum_event(item->record);
		return event;
	}
	capture->record = item->record;
	bpf_sample_decode(capture->record, &capture->decoded);
	if (item->tag == TAG_WAIT_STACK) {
		event->kind = EVENT_WAIT_STACK;
		event->sample.event = capture->off_cpu_event;
	}
	publisher_check(capture->publisher, capture->record, &event->sample);
	return event;
}

static void learn_from_sample(struct bpf_capture *capture, const struct tasks *tasks,
			      const struct resolved_sample *sample)
{
	const struct sample_record *record = capture->record;

	if (capture->code)
		code_feed_take(capture->code, sample->space, sample->event,
			       capture->decoded.branches);
	if (record->space_id && tasks_has_live_thread(tasks, (pid_t)record->pid))
		publisher_learn(capture->publisher, record, sample);
}

static void learn_mapping(struct bpf_capture *capture, const struct event *event)
{
	bool has_unmapped = publisher_follow(capture->publisher, event) ||
			    object_info(event->mapping.object)->kind == OBJECT_UNKNOWN;

	if (has_unmapped && !capture->sweep_ns)
		capture->sweep_ns = clock_now_ns() + SWEEP_DELAY_NS;
}

void bpf_capture_learn(struct bpf_capture *capture, struct tasks *tasks, const struct event *event,
		       const struct resolved_sample *sample)
{
	bool ends_space =
		event->kind == EVENT_EXEC ||
		(event->kind == EVENT_EXIT && !tasks_has_live_thread(tasks, event->task.pid));

	if (sample)
		learn_from_sample(capture, tasks, sample);
	else if (event->kind == EVENT_MAP)
		learn_mapping(capture, event);
	else if (ends_space)
		publisher_forget(capture->publisher, event->task.pid);
}

void bpf_capture_forget(struct bpf_capture *capture, const struct object *object)
{
	row_upload_forget(capture->rows, object);
	if (capture->code)
		code_feed_forget(capture->code, object);
}

static void count_losses(struct bpf_capture *capture)
{
	static const char *const reasons[LOSS_CAUSE_COUNT] = {
		[LOSS_RING_FULL] = RING_FULL_REASON,
		[LOSS_THREADS_FULL] = "too many threads to time their waits",
		[LOSS_NEW_CPU] = "their CPUs were added to the machine during the recording",
	};

	for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		uint64_t total = bpf_programs_handles(capture->programs)->losses[cause];

		capture_info_add_loss(capture->config.info, reasons[cause],
				      total - capture->losses_counted[cause]);
		capture->losses_counted[cause] = total;
	}
}

void bpf_capture_poll(struct bpf_capture *capture)
{
	count_losses(capture);
	if (capture->sweep_ns && !capture->stopped_ns && clock_now_ns() > capture->sweep_ns) {
		AUTO_IDMAP struct idmap epochs = publisher_live_epochs(capture->publisher);

		sleepers_add_stale_sums(capture->programs, &epochs, capture->config.drain);
		capture->sweep_ns = 0;
	}
}
