#include <stdio.h>

#include "base/file.h"
#include "capture/events/event_open.h"
#include "capture/live/method.h"
#include "cli/actions.h"

static void show(const char *topic, const char *finding, const char *remedy)
{
	printf("%-21s%s\n", topic, finding);
	if (remedy)
		printf("%-21s-> %s\n", "", remedy);
}

static void check_needs_of_bpf(void)
{
	for (const struct bpf_need *need = bpf_needs; need->topic; need++) {
		struct bpf_finding finding = need->check();

		show(need->topic, finding.text, finding.remedy);
	}
}

static void check_paranoia(void)
{
	AUTO_FREE char *setting = file_read_text("/proc/sys/kernel/perf_event_paranoid");
	if (!setting) {
		show("perf_event_paranoid", "absent",
		     "boot a kernel built with CONFIG_PERF_EVENTS=y");
		return;
	}

	long level = strtol(setting, NULL, 10);
	AUTO_FREE char *finding =
		xasprintf("%ld: %s", level,
			  level > 2    ? "only root may record"
			  : level == 2 ? "users may record their own user-mode code"
				       : "users may record their own processes");
	show("perf_event_paranoid", finding,
	     level > 2 ? "use sudo, or: sudo sysctl kernel.perf_event_paranoid=2" : NULL);
}

/* Tries the event on ourselves, leaving it disabled. */
static bool can_sample(uint32_t type, uint64_t config, uint64_t branch_sample_type)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = type,
		.config = config,
		.sample_period = 1000000,
		.sample_type = branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0,
		.branch_sample_type = branch_sample_type,
		.disabled = true,
		.exclude_kernel = true,
	};

	return event_is_accepted_on_a_task(&attr);
}

static void check_hardware(void)
{
	if (!can_sample(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0)) {
		show("PMU", "not known: perf events are forbidden", NULL);
		show("Branch hardware", "not known: perf events are forbidden", NULL);
		return;
	}
	if (can_sample(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0))
		show("PMU", "yes: the default event is cycles", NULL);
	else
		show("PMU", "no: the default event is cpu-clock",
		     "for hardware events, use bare metal or a virtual PMU");

	if (can_sample(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, PERF_SAMPLE_BRANCH_ANY))
		show("Branch hardware", "yes", NULL);
	else
		show("Branch hardware", "no: with BPF, branch records are emulated",
		     "cycles and mispredicts need Intel LBR or AMD LBRv2");
}

/* Gets ready to record this process, as a recording would, and never starts. */
static bool check_recording(const struct invocation *call)
{
	struct record_config config = { .launched_pid = getpid(),
					.branch_interval = DEFAULT_BRANCH_INTERVAL };
	AUTO(object_set) *objects = object_set_new(&call->search);
	AUTO(recorder) *recorder = NULL;
	struct error err;

	if (recorder_open(&config, objects, &recorder, &err) < 0) {
		show("Recording", "not possible; saved profiles can still be read", err.message);
		return false;
	}

	const struct capture_info *info = recorder_info(recorder);
	show("Recording", info->method == METHOD_BPF ? "with BPF" : "by stack copy", NULL);
	array_for_each(note, info->notes)
		show("", *note, NULL);
	return true;
}

int action_doctor(const struct invocation *call)
{
	check_needs_of_bpf();
	check_paranoia();
	check_hardware();
	return check_recording(call) ? EXIT_SUCCESS : EXIT_FAILURE;
}
