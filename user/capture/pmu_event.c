#include "capture/pmu_event.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/arch.h"

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads a value over the bits that a format such as "config:0-7,32-35" names, if it fits. */
static bool deposit(char *format, uint64_t value, struct perf_event_attr *attr)
{
	__u64 *word = config_word(attr, strsep(&format, ":"));

	for (char *range; word && (range = strsep(&format, ","));) {
		unsigned long first = strtoul(range, &range, 10);
		unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;

		for (unsigned long bit = first; bit <= MIN(last, 63); bit++, value >>= 1)
			*word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
	}
	return word && !value;
}

/* NAME=VALUE, or NAME alone for a value of 1. */
static int set_term(const char *pmu_path, char *term, struct perf_event_attr *attr,
		    struct error *err)
{
	const char *name = strsep(&term, "=");
	uint64_t value = 1;

	if (term) {
		char *end;

		errno = 0;
		value = strtoull(term, &end, 0);
		if (!isdigit((unsigned char)*term) || *end || errno)
			return error_set(err, "'%s' needs a number", name);
	}

	__u64 *word = config_word(attr, name);
	if (word) {
		*word = value;
		return 0;
	}

	AUTO_FREE char *format = file_read_text("%s/format/%s", pmu_path, name);
	if (!format)
		return error_set(err, "unknown term '%s'; see format/ and events/ in %s", name,
				 pmu_path);
	if (!deposit(format, value, attr))
		return error_set(err, "the value of '%s' does not fit its field", name);
	return 0;
}

static bool is_always_precise(const char *pmu_name)
{
	const char *prefix = arch_host()->precise_pmu_prefix;

	return prefix && text_starts_with(pmu_name, prefix);
}

int pmu_event_parse(const char *pmu_path, const char *terms, struct perf_event_attr *attr,
		    struct error *err)
{
	AUTO_FREE char *type = file_read_text("%s/type", pmu_path);
	AUTO_FREE char *list = *terms ? xstrdup(terms) : NULL;

	if (!type)
		return error_set(err, "this machine has no such PMU; %s lists them", PMU_FOLDER);
	attr->type = strtoul(type, NULL, 10);
	attr->config = 0;
	attr->precise_ip = is_always_precise(basename(pmu_path));

	for (char *rest = list, *term; (term = strsep(&rest, ","));) {
		/* A named event stands for a list of terms. */
		AUTO_FREE char *named = file_read_text("%s/events/%s", pmu_path, term);

		for (char *parts = named ?: term, *part; (part = strsep(&parts, ","));) {
			if (set_term(pmu_path, part, attr, err) < 0)
				return -1;
		}
	}
	return 0;
}
