/* Names of perf events, both ways. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "capture/info.h"

/* Sets the type, config, exclusions and precision from text such as "cycles:u" or "r1a8". */
int event_spec_parse(const char *text, struct perf_event_attr *attr, struct error *err);

/* Whether the text has the modifier P: parsing sets the highest precision, but less will do. */
bool event_spec_takes_any_precision(const char *text);

/* The name that perf would give the event, to be freed. */
char *event_spec_name(const struct perf_event_attr *attr);

/* The same, but an event that was parsed from `text` keeps its PMU's name, not a number. */
char *event_spec_name_as_asked(const char *text, const struct perf_event_attr *attr);

/* The enum event_flag bits that follow from the attributes. */
uint32_t event_spec_flags(const struct perf_event_attr *attr);
