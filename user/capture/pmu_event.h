/* Events that are spelled in a PMU's own terms, which the kernel describes in sysfs. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/*
 * Sets the type and config words from `terms`, such as "event=0x3c,umask=1" or "mem-loads" or
 * none, for the PMU that is described in `pmu_path`. Sets the precision to the least that it has.
 */
int pmu_event_parse(const char *pmu_path, const char *terms, struct perf_event_attr *attr,
		    struct error *err);
