#include "capture/live/bpf_capture.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/live/bpf_rings.h"
#include "capture/live/off_cpu.h"
#include "capture/live/publisher.h"
#include "capture/x86_emulator/code_feed.h"

struct bpf_capture {
	struct bpf_capture_config config;
	struct bpf_programs *programs;
	struct bpf_rings *rings;
	struct row_upload *rows;
	struct publisher *publisher;
	struct code_feed *code;	 /* NULL unless branches are emulated */
	struct off_cpu *off_cpu; /* NULL unless asked for */
	uint16_t off_cpu_event;
	uint64_t stopped_ns;
	uint64_t losses_counted[LOSS_CAUSE_COUNT];
};

int bpf_capture_open(const struct bpf_capture_config *config, struct bpf_capture **out,
		     struct error *err)
{
	struct bpf_capture *capture = *out = NEW(struct bpf_capture);

	capture->config = *config;
	if (bpf_programs_load(config->record, config->target, config->info->branch_source,
			      &capture->programs, err) < 0)
		return -1;

	const struct bpf_handles *handles = bpf_programs_handles(capture->programs);
	capture->rows = row_upload_new(handles->rows, handles->rules);
	capture->publisher = publisher_new(handles->spaces, capture->rows);
	if (config->info->branch_source == BRANCH_SOURCE_EMULATED)
		capture->code = code_feed_new(handles, config->record->branch_interval);
	if (config->record->off_cpu) {
		struct event_info event = { .name = xstrdup("off-cpu"),
					    .flags = EVENT_COUNTS_NS | EVENT_OFF_CPU };

		capture->off_cpu_event = arrlenu(config->info->events);
		arrput(config->info->events, event);
		capture->off_cpu =
			off_cpu_new(capture->programs, capture->off_cpu_event, config->sink);
	}
	return bpf_rings_open(handles, config->drain, &capture->rings, err);
}

void bpf_capture_free(struct bpf_capture *capture)
{
	if (!capture)
		return;
	off_cpu_free(capture->off_cpu);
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
	if (capture->off_cpu)
		off_cpu_start(capture->off_cpu, capture->config.feed, capture->config.feed_context);
}

void bpf_capture_stop(struct bpf_capture *capture)
{
	bpf_programs_set_waits(capture->programs, false);
	capture->stopped_ns = clock_now_ns();
}

void bpf_capture_finish(struct bpf_capture *capture)
{
	if (capture->off_cpu)
		off_cpu_finish(capture->off_cpu, capture->stopped_ns);
	if (capture->code)
		code_feed_describe(capture->code, capture->config.info);
}

void bpf_capture_read(struct bpf_capture *capture)
{
	bpf_rings_read(capture->rings);
}

static void deliver_sample(struct bpf_capture *capture, const struct sample_record *record,
			   uint16_t event)
{
	struct resolver *resolver = capture->config.resolver;
	struct bpf_sample sample;

	bpf_sample_decode(record, &sample);
	sample.event.sample.event = event;
	publisher_check(capture->publisher, record, &sample.event.sample);
	capture->config.feed(capture->config.feed_context, &sample.event);

	struct tasks *tasks = resolver_tasks(resolver);
	struct address_space *space = tasks_space(tasks, (pid_t)record->pid);
	if (capture->code && !capture->stopped_ns)
		code_feed_take(capture->code, space, &sample.event, sample.branches);
	if (!sample.event.sample.copy || !tasks_has_live_thread(tasks, (pid_t)record->pid))
		return;

	size_t count;
	const uint64_t *addrs = resolver_last_walk(resolver, &count);
	publisher_add(capture->publisher, record, space, addrs, count);
}

void bpf_capture_deliver(struct bpf_capture *capture, const struct order_item *item)
{
	const struct sample_record *sample = item->record;
	const struct wait_record *wait = item->record;

	if (item->tag == TAG_WAIT_SUM)
		off_cpu_add(capture->off_cpu, &wait->sum, wait->is_last);
	else
		deliver_sample(capture, sample,
			       item->tag == TAG_WAIT_STACK ? capture->off_cpu_event
							   : sample->event);
}

void bpf_capture_follow(struct bpf_capture *capture, const struct event *event)
{
	const struct tasks *tasks = resolver_tasks(capture->config.resolver);
	bool ends_space =
		event->kind == EVENT_EXEC ||
		(event->kind == EVENT_EXIT && !tasks_has_live_thread(tasks, event->task.pid));

	if (event->kind == EVENT_MAP)
		publisher_follow(capture->publisher, event);
	else if (ends_space)
		publisher_forget(capture->publisher, event->task.pid);
}

void bpf_capture_take(struct bpf_capture *capture, const struct resolved_sample *sample)
{
	if (capture->off_cpu && sample->event->sample.event == capture->off_cpu_event)
		off_cpu_hold(capture->off_cpu, sample);
	else
		capture->config.sink.take(capture->config.sink.context, sample);
}

void bpf_capture_count_losses(struct bpf_capture *capture)
{
	static const char *const reasons[LOSS_CAUSE_COUNT] = {
		[LOSS_RING_FULL] = "the ring buffer was full",
		[LOSS_THREADS_FULL] = "too many threads to time their waits",
	};

	for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		uint64_t total = bpf_programs_handles(capture->programs)->losses[cause];

		capture_info_add_loss(capture->config.info, reasons[cause],
				      total - capture->losses_counted[cause]);
		capture->losses_counted[cause] = total;
	}
}
