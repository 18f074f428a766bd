#include "capture/live/cpu_set.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

bool cpu_set_add_list(struct cpu_set *set, const char *list)
{
	for (char *end; list && *list >= '0' && *list <= '9'; list = end + 1) {
		unsigned long first = strtoul(list, &end, 10), last = first;

		if (*end == '-' && end[1] >= '0' && end[1] <= '9')
			last = strtoul(end + 1, &end, 10);
		if (first > last || last >= CPU_LIMIT)
			return false;
		memset(&set->has[first], true, last - first + 1);
		if (*end != ',')
			return !*end;
	}
	return false;
}

size_t cpu_set_count(const struct cpu_set *set)
{
	size_t count = 0;

	for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
		count += set->has[cpu];
	return count;
}

int cpu_set_end(const struct cpu_set *set)
{
	const bool *last = memrchr(set->has, true, sizeof(set->has));

	return last ? (int)(last - set->has) + 1 : 0;
}

char *cpu_list_read(const char *state)
{
	return file_read_text(CPU_FOLDER "/%s", state);
}

struct cpu_set cpu_set_read(const char *state)
{
	AUTO_FREE char *list = cpu_list_read(state);
	struct cpu_set set = { 0 };

	cpu_set_add_list(&set, list);
	return set;
}

int cpu_count_possible(void)
{
	struct cpu_set possible = cpu_set_read("possible");

	return cpu_set_end(&possible) ?: (int)sysconf(_SC_NPROCESSORS_CONF);
}

/*
 * The kernel makes this folder anew whenever the CPU comes online, after a suspend too, and sysfs
 * does not use an inode number twice. Asking a perf event whether it lives would interrupt the CPU.
 */
uint64_t cpu_online_stamp(int cpu)
{
	AUTO_FREE char *path = xasprintf(CPU_FOLDER "/cpu%d/topology", cpu);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : UINT64_MAX;
}
