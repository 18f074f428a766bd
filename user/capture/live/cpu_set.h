/* Sets of CPUs, and what sysfs says of this machine's. */
#pragma once

#include "base/memory.h"

enum {
	CPU_LIMIT = 8192 /* the kernel's largest NR_CPUS */
};

struct cpu_set {
	bool has[CPU_LIMIT];
};

/* Adds the CPUs of a list such as "0,2-3". False if it is NULL or not such a list. */
bool cpu_set_add_list(struct cpu_set *set, const char *list);
size_t cpu_set_count(const struct cpu_set *set);

/* One more than the highest CPU in the set. */
int cpu_set_end(const struct cpu_set *set);

/* The list of the CPUs that are "online", "present" or "possible", to be freed; or NULL. */
char *cpu_list_read(const char *state);

/* The same as a set. */
struct cpu_set cpu_set_read(const char *state);

/* One more than the highest number that a CPU can ever have here. */
int cpu_count_possible(void);

/* For a CPU that is online, a number other than 0 that changes each time it comes online. */
uint64_t cpu_online_stamp(int cpu);
