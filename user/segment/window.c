#include "segment/window.h"

#include "profile/merge.h"
#include "profile/schema.h"

enum {
	/* A busy machine, or one with very varied stacks, gets a shorter span. */
	MAX_SAMPLES = 1 << 18,
	MAX_WINDOW_BYTES = 64 << 20,

	MAX_KEPT_BYTES = 16 << 20,
};

struct window {
	struct profile **segments; /* growable array, oldest first */
	struct profile *profile;
};

struct window *window_new(void)
{
	struct window *window = NEW(struct window);

	window->profile = profile_new();
	return window;
}

static void drop_oldest(struct window *window, size_t count)
{
	for (size_t i = 0; i < count; i++)
		profile_free(window->segments[i]);
	if (count)
		arrdeln(window->segments, 0, count);
}

void window_free(struct window *window)
{
	if (!window)
		return;
	drop_oldest(window, arrlenu(window->segments));
	arrfree(window->segments);
	profile_free(window->profile);
	free(window);
}

struct profile *window_profile(const struct window *window)
{
	return window->profile;
}

/* The oldest of the segments that together come nearest to the span. The newest is always in. */
static size_t first_within(const struct window *window, uint64_t span_ns)
{
	size_t count = arrlenu(window->segments), first = count, samples = 0, bytes = 0;

	for (uint64_t sum_ns = 0; first && samples < MAX_SAMPLES && bytes < MAX_WINDOW_BYTES;
	     first--) {
		const struct profile *segment = window->segments[first - 1];
		uint64_t duration_ns = segment->runs[0].duration_ns;

		if (first < count && sum_ns + duration_ns / 2 > span_ns)
			break;
		sum_ns += duration_ns;
		samples += arrlenu(segment->samples);
		bytes += profile_size(segment);
	}
	return first;
}

void window_add(struct window *window, struct profile *segment)
{
	/* Until sampling begins no time passes, and such segments would never grow old. */
	if (arrlenu(window->segments) && !arrlast(window->segments)->runs[0].duration_ns &&
	    !arrlenu(arrlast(window->segments)->samples))
		profile_free(arrpop(window->segments));
	arrput(window->segments, segment);
	drop_oldest(window, first_within(window, WINDOW_MAX_SPAN_NS));
}

/* Code is costly to fetch, so it stays, with the locations that it needs, until there is much. */
static void drop_samples(struct profile *profile)
{
	static const enum table_id remade[] = { TABLE_RUNS,    TABLE_LOSSES,	    TABLE_THREADS,
						TABLE_STACKS,  TABLE_BRANCHES,	    TABLE_ACCESSES,
						TABLE_SAMPLES, TABLE_BRANCH_RECORDS };

	for (size_t i = 0; i < ARRAY_SIZE(remade); i++)
		schema_resize(profile, remade[i], 0);
	profile_drop_index(profile);
	if (profile_size(profile) > MAX_KEPT_BYTES)
		profile_clear(profile);
}

void window_update(struct window *window, uint64_t span_ns)
{
	drop_samples(window->profile);

	/* Segments bring no code to be sorted, and so few pass no limit: the merge needs no end. */
	struct merge merge = merge_begin(window->profile);
	for (size_t i = first_within(window, span_ns); i < arrlenu(window->segments); i++)
		merge_add_segment(&merge, window->segments[i]);
	profile_drop_index(window->profile);
}
