#include "capture/live/host_facts.h"

#include <sys/utsname.h>

#include "binary/arch.h"

void host_facts_add(struct capture_info *info)
{
	AUTO_FREE char *cpu_count = xasprintf("%ld", sysconf(_SC_NPROCESSORS_ONLN));
	AUTO_FREE char *cpu_name = arch_host()->cpu_name();
	struct utsname system;

	info->machine = arch_host()->machine;
	if (uname(&system) == 0) {
		capture_info_add_fact(info, "host", system.nodename);
		capture_info_add_fact(info, "kernel", system.release);
	}
	capture_info_add_fact(info, "cpu", cpu_name);
	capture_info_add_fact(info, "cpus", cpu_count);
	capture_info_add_fact(info, "recorder", "bpfprof " BPFPROF_VERSION);
}
