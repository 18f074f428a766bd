/*
 * Records one program with a branch trace in one sample of INTERVAL, and prints how long the traces
 * were, why they ended, and the time spent in the BPF program. Needs root.
 * Usage: emulator_cost INTERVAL COMMAND [ARG...]
 */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/engine.h"
#include "capture/live/recorder.h"
#include "cli/child.h"

enum {
	POLL_MS = 100,
	MAX_FD = 1024,
};

struct trace {
	uint8_t records, end;
};

struct tally {
	uint64_t samples;
	struct trace *traces; /* growable array */
};

static void take_samples(struct engine *engine, struct tally *tally)
{
	for (const struct resolved_sample *sample; (sample = engine_next(engine));) {
		struct trace trace = { sample->branch_count, sample->event->sample.trace_end };

		tally->samples++;
		if (trace.end != TRACE_NONE)
			arrput(tally->traces, trace);
	}
}

/* This includes the runs that found another task on the CPU and returned at once. */
static uint64_t sampler_time_ns(void)
{
	for (int fd = 0; fd < MAX_FD; fd++) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 &&
		    !strcmp(info.name, "take_sample"))
			return info.run_time_ns;
	}
	return 0;
}

static void print_traces(const char *label, const struct trace *traces, size_t count)
{
	static const char *const names[TRACE_END_COUNT] = {
		[TRACE_FULL] = "full",
		[TRACE_STEP_LIMIT] = "step limit",
		[TRACE_NOT_DECODED] = "not decoded",
		[TRACE_UNKNOWN_BRANCH] = "unknown branch",
		[TRACE_UNKNOWN_STORE] = "unknown store",
		[TRACE_SYSTEM_CALL] = "system call",
		[TRACE_UNREADABLE] = "unreadable",
		[TRACE_UNMODELLED] = "unmodelled",
		[TRACE_STORES_FULL] = "memory full",
		[TRACE_MUTABLE_CODE] = "mutable code",
	};
	double records = 0, ends[TRACE_END_COUNT] = { 0 };

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		records += traces[i].records;
		ends[traces[i].end]++;
	}
	printf("  %s: %.1f records a trace", label, records / (double)count);
	for (int end = 0; end < TRACE_END_COUNT; end++)
		if (ends[end])
			printf(", %.1f%% %s", 100 * ends[end] / (double)count, names[end]);
	putchar('\n');
}

static void print_tally(const char *name, const struct tally *tally,
			const struct capture_info *info)
{
	size_t count = arrlenu(tally->traces);
	double bpf_us = (double)sampler_time_ns() / 1e3;

	printf("%s: %lu samples, %zu traced; in BPF, unwinding included, %.1f us a sample", name,
	       tally->samples, count, bpf_us / (double)MAX(tally->samples, 1));
	if (count > tally->samples / 2)
		printf(" or %.1f us a trace", bpf_us / (double)count);
	printf("; %.3f s of our own CPU\n",
	       (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SECOND);
	print_traces("first half", tally->traces, count / 2);
	print_traces("second half", tally->traces + count / 2, count - count / 2);
	array_for_each(fact, info->facts)
		if (!strcmp(fact->name, "translated code"))
			printf("  translated %s\n", fact->value);
}

static int measure(uint32_t interval, char *const *command, struct error *err)
{
	AUTO_FD int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_FD int stats = bpf_enable_stats(BPF_STATS_RUN_TIME);
	struct child_config launch = { .command = command, .stdout_fd = nowhere };
	AUTO(object_set) *objects = object_set_new(&(struct object_search){ 0 });
	AUTO(child) *child = NULL;
	AUTO(recorder) *recorder = NULL;
	struct tally tally = { 0 };

	if (stats < 0)
		return error_from_errno(err, "cannot time BPF programs");
	if (child_fork(&launch, &child, err) < 0)
		return -1;

	struct record_config config = { .launched_pid = child_pid(child),
					.frequency_hz = DEFAULT_FREQUENCY_HZ,
					.branch_interval = interval };
	AUTO_FD int exited = (int)syscall(SYS_pidfd_open, child_pid(child), 0);
	if (recorder_open(&config, objects, &recorder, err) < 0)
		return -1;

	AUTO(engine) *engine = engine_new(recorder_source(recorder), objects);
	recorder_start(recorder);
	if (child_release(child, err) < 0)
		return -1;

	struct pollfd waits[] = { { exited, POLLIN, 0 }, { recorder_fd(recorder), POLLIN, 0 } };
	while (poll(waits, ARRAY_SIZE(waits), POLL_MS) >= 0 && !waits[0].revents) {
		recorder_poll(recorder);
		take_samples(engine, &tally);
	}
	recorder_stop(recorder);
	take_samples(engine, &tally);
	print_tally(basename(command[0]), &tally, recorder_info(recorder));
	arrfree(tally.traces);
	return 0;
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc < 3) {
		fputs("usage: emulator_cost INTERVAL COMMAND [ARG...]\n", stderr);
		return 2;
	}
	if (measure(strtoul(argv[1], NULL, 10), argv + 2, &err) == 0)
		return 0;
	log_error("%s", err.message);
	return 1;
}
