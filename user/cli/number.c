#include "cli/number.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"

#define DIGITS "0123456789"
#define MAX_SECONDS 1e9

int parse_count(const char *text, uint64_t max, uint64_t *out, struct error *err)
{
	errno = 0;
	*out = strtoull(text, NULL, 10);
	if (text[strspn(text, DIGITS)] || errno || *out < 1 || *out > max)
		return error_set(err, "'%s' is not a whole number from 1 to %" PRIu64, text, max);
	return 0;
}

static void add_id(pid_t **ids, pid_t id)
{
	array_for_each(known, *ids)
		if (*known == id)
			return;
	arrput(*ids, id);
}

int parse_ids(const char *text, pid_t **ids, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);

	/* pidof and pgrep part their ids with spaces and newlines. */
	for (char *rest = copy; rest;) {
		uint64_t id;

		if (parse_count(strsep(&rest, ", \n"), INT32_MAX, &id, err) < 0)
			return error_set(err, "'%s' is not an id, or a list such as 120,121", text);
		add_id(ids, id);
	}
	return 0;
}

/* Returns what follows the number, or NULL. strtod() alone also takes signs, hex and "nan". */
static const char *read_decimal(const char *text, double *out)
{
	char *end;

	*out = strtod(text, &end);
	return end > text && end == text + strspn(text, DIGITS ".") ? end : NULL;
}

int parse_seconds(const char *text, uint64_t *out_ns, struct error *err)
{
	double value;
	const char *unit = read_decimal(text, &value);
	bool in_ms = unit && strcmp(unit, "ms") == 0;

	if (!unit || (*unit && !in_ms && strcmp(unit, "s") != 0) || value > MAX_SECONDS)
		return error_set(err, "'%s' is not a time in seconds, such as 10 or 0.5", text);
	*out_ns = llround(value * (in_ms ? NS_PER_MS : NS_PER_SECOND));
	return 0;
}

int parse_time_range(const char *text, uint64_t *from_ns, uint64_t *to_ns, struct error *err)
{
	AUTO_FREE char *from = xstrdup(text);
	char *to = from;

	*from_ns = *to_ns = 0;
	strsep(&to, "-");
	if (!to || (!*from && !*to) || (*from && parse_seconds(from, from_ns, err) < 0) ||
	    (*to && parse_seconds(to, to_ns, err) < 0))
		return error_set(err, "'%s' is not a range of seconds, such as 1.5-3, 2- or -2",
				 text);
	if (*to && *to_ns <= *from_ns)
		return error_set(err, "the range '%s' must end after it begins", text);
	return 0;
}

int parse_percent(const char *text, double max, double *out, struct error *err)
{
	const char *unit = read_decimal(text, out);

	if (!unit || (*unit && strcmp(unit, "%") != 0) || *out > max)
		return error_set(err, "'%s' is not a percentage from 0 to %.0f", text, max);
	return 0;
}
