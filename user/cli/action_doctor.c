#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "capture/live/bpf_programs.h"
#include "capture/live/event_plan.h"
#include "cli/actions.h"

static void show(const char *topic, const char *finding, const char *remedy)
{
	printf("%-21s%s\n", topic, finding);
	if (remedy)
		printf("%-21s-> %s\n", "", remedy);
}

static void check_kernel(void)
{
	struct utsname system;
	char *minor;

	uname(&system);
	long major = strtol(system.release, &minor, 10);
	bool is_recent = major > 6 || (major == 6 && strtol(minor + 1, NULL, 10) >= 1);
	show("Kernel", system.release, is_recent ? NULL : "BPF recording needs Linux 6.1 or later");

	if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
		show("BTF", "yes", NULL);
	else
		show("BTF", "no", "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

static void check_privileges(void)
{
	if (bpf_programs_are_permitted())
		show("Privileges", "BPF is permitted", NULL);
	else if (geteuid() == 0)
		show("Privileges", "BPF is not permitted, even to root",
		     "give the container CAP_BPF and CAP_PERFMON");
	else
		show("Privileges", "BPF is not permitted",
		     "use sudo, or grant CAP_BPF and CAP_PERFMON");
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
	AUTO_FD int fd = event_open(&attr, 0, -1, 0);

	return fd >= 0;
}

static void check_hardware(void)
{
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

int action_doctor(UNUSED const struct invocation *call)
{
	check_kernel();
	check_privileges();
	check_paranoia();
	if (!can_sample(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0)) {
		show("PMU", "not known: perf events are forbidden", NULL);
		show("Branch hardware", "not known: perf events are forbidden", NULL);
		show("Recording", "not possible; saved profiles can still be read", NULL);
		return EXIT_FAILURE;
	}
	check_hardware();
	show("Recording",
	     bpf_programs_are_permitted() ? "with BPF"
					  : "by stack copy: your own processes, without branches",
	     NULL);
	return EXIT_SUCCESS;
}
