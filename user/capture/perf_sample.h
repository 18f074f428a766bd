/* Decodes the body of a PERF_RECORD_SAMPLE. Part of perf_record. */
#pragma once

#include "base/reader.h"
#include "capture/perf_record.h"

/* False if the fields that `attr` promises are not all there. */
bool perf_sample_decode(const struct arch *arch, const struct perf_event_attr *attr,
			unsigned cpu_mode, struct reader *in, struct perf_record *out);
