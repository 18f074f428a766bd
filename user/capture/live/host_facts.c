#include "capture/live/host_facts.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>
#include <sys/utsname.h>

/* /proc/cpuinfo has the same name, but reading it interrupts every CPU for its frequency. */
static void add_cpu_model(struct capture_info *info)
{
	enum {
		BRAND_LEAF = 0x80000002,
		BRAND_LEAVES = 3
	};
	unsigned brand[BRAND_LEAVES + 1][4] = { 0 };
	const char *name = (const char *)brand;

	for (unsigned i = 0; i < BRAND_LEAVES; i++)
		__get_cpuid(BRAND_LEAF + i, &brand[i][0], &brand[i][1], &brand[i][2], &brand[i][3]);
	capture_info_add_fact(info, "cpu", name + strspn(name, " "));
}

void host_facts_add(struct capture_info *info)
{
	AUTO_FREE char *cpu_count = xasprintf("%ld", sysconf(_SC_NPROCESSORS_ONLN));
	struct utsname system;

	info->machine = EM_X86_64;
	if (uname(&system) == 0) {
		capture_info_add_fact(info, "host", system.nodename);
		capture_info_add_fact(info, "kernel", system.release);
	}
	add_cpu_model(info);
	capture_info_add_fact(info, "cpus", cpu_count);
	capture_info_add_fact(info, "recorder", "bpfprof " BPFPROF_VERSION);
}
