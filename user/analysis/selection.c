#include "analysis/selection.h"

#include <regex.h>
#include <string.h>

#include "analysis/words.h"
#include "capture/event_spec.h"

/* What the filters say of each thread and stack, worked out once rather than for each sample. */
struct sieve {
	const struct filter *filter;
	bool *thread_passes, *stack_passes; /* NULL if all do */
};

static void sieve_clear(struct sieve *sieve)
{
	free(sieve->thread_passes);
	free(sieve->stack_passes);
}

static int compile(const char *pattern, regex_t *regex, struct error *err)
{
	char reason[128];
	int code = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);

	if (!code)
		return 0;
	regerror(code, regex, reason, sizeof(reason));
	return error_set(err, "bad regular expression '%s': %s", pattern, reason);
}

static int check_pattern(const char *pattern, struct error *err)
{
	regex_t regex;

	if (!pattern)
		return 0;
	if (compile(pattern, &regex, err) < 0)
		return -1;
	regfree(&regex);
	return 0;
}

int filter_check(const struct filter *filter, struct error *err)
{
	AUTO_WORDS char **tids = words_split(filter->tids);

	array_for_each(tid, tids) {
		if ((*tid)[strspn(*tid, "0123456789")])
			return error_set(err, "'%s' is not a thread id", *tid);
	}
	if (filter->to_ns && filter->to_ns < filter->from_ns)
		return error_set(err, "the time range ends before it starts");
	if (check_pattern(filter->focus, err) < 0)
		return -1;
	return check_pattern(filter->ignore, err);
}

static bool has_tid(char **tids, uint32_t tid)
{
	array_for_each(word, tids) {
		if (strtoull(*word, NULL, 10) == tid)
			return tid != NO_ID;
	}
	return false;
}

static bool *sift_threads(const struct profile *profile, const struct filter *filter)
{
	AUTO_WORDS char **comms = words_split(filter->comms);
	AUTO_WORDS char **tids = words_split(filter->tids);
	bool *passes = xcalloc(arrlenu(profile->threads), sizeof(*passes));

	for (size_t i = 0; i < arrlenu(profile->threads); i++) {
		const struct thread *thread = &profile->threads[i];
		const char *comm = profile_string(profile, thread->comm);
		/* A name may itself hold a comma. */
		bool is_named = !filter->comms || words_contain(comms, comm) ||
				strcmp(filter->comms, comm) == 0;

		passes[i] = is_named && (!filter->tids || has_tid(tids, thread->tid));
	}
	return passes;
}

static void sift_objects(const struct profile *profile, const char *list, bool *stack_passes)
{
	AUTO_WORDS char **names = words_split(list);
	AUTO_FREE bool *is_named = xcalloc(arrlenu(profile->objects), sizeof(*is_named));

	for (size_t i = 0; i < arrlenu(profile->objects); i++) {
		is_named[i] =
			words_contain(names, profile_string(profile, profile->objects[i].name)) ||
			words_contain(names, profile_string(profile, profile->objects[i].path));
	}
	for (size_t i = 0; i < arrlenu(profile->stacks); i++)
		stack_passes[i] &= is_named[profile->locations[profile->stacks[i].location].object];
}

/* For each frame, whether its function or one that it was inlined into matches. */
static bool *match_frames(const struct profile *profile, const regex_t *regex)
{
	AUTO_FREE bool *functions = xcalloc(arrlenu(profile->functions), sizeof(*functions));
	bool *frames = xcalloc(arrlenu(profile->frames), sizeof(*frames));

	for (size_t i = 0; i < arrlenu(profile->functions); i++) {
		const char *name = profile_string(profile, profile->functions[i].name);

		functions[i] = regexec(regex, name, 0, NULL, 0) == 0;
	}
	for (size_t i = 0; i < arrlenu(profile->frames); i++) {
		const struct frame *frame = &profile->frames[i];

		frames[i] = functions[frame->function] ||
			    (frame->caller != NO_ID && frames[frame->caller]);
	}
	return frames;
}

/* The pattern has been through filter_check(). */
static void sift_functions(const struct profile *profile, const char *pattern, bool is_wanted,
			   bool *stack_passes)
{
	struct error unused;
	regex_t regex;

	if (!pattern || compile(pattern, &regex, &unused) < 0)
		return;
	AUTO_FREE bool *frames = match_frames(profile, &regex);
	AUTO_FREE bool *stacks = xcalloc(arrlenu(profile->stacks), sizeof(*stacks));
	regfree(&regex);

	for (size_t i = 0; i < arrlenu(profile->stacks); i++) {
		const struct stack_node *node = &profile->stacks[i];

		stacks[i] = frames[profile->locations[node->location].frame] ||
			    (node->parent != NO_ID && stacks[node->parent]);
		stack_passes[i] &= stacks[i] == is_wanted;
	}
}

static struct sieve sieve_of(const struct profile *profile, const struct filter *filter)
{
	struct sieve sieve = { .filter = filter };

	if (filter->comms || filter->tids)
		sieve.thread_passes = sift_threads(profile, filter);
	if (!filter->objects && !filter->focus && !filter->ignore)
		return sieve;

	sieve.stack_passes = xcalloc(arrlenu(profile->stacks), sizeof(bool));
	memset(sieve.stack_passes, true, arrlenu(profile->stacks));
	if (filter->objects)
		sift_objects(profile, filter->objects, sieve.stack_passes);
	sift_functions(profile, filter->focus, true, sieve.stack_passes);
	sift_functions(profile, filter->ignore, false, sieve.stack_passes);
	return sieve;
}

static bool sieve_passes(const struct sieve *sieve, const struct sample *sample)
{
	const struct filter *filter = sieve->filter;

	return sample->time_ns >= filter->from_ns &&
	       (!filter->to_ns || sample->time_ns < filter->to_ns) &&
	       (!sieve->thread_passes || sieve->thread_passes[sample->thread]) &&
	       (!sieve->stack_passes || sieve->stack_passes[sample->stack]);
}

static bool is_off_cpu(const struct profile *profile, uint32_t event)
{
	return profile->events[event].flags & EVENT_OFF_CPU;
}

static bool has_samples(const struct profile *profile, uint32_t event)
{
	array_for_each(sample, profile->samples) {
		if (sample->event == event)
			return true;
	}
	return false;
}

static uint32_t default_event(const struct profile *profile)
{
	for (uint32_t i = 0; i < arrlenu(profile->events); i++) {
		if (!is_off_cpu(profile, i) && has_samples(profile, i))
			return i;
	}
	return 0;
}

/* "cycles" is short for "cycles:u" and for "cpu_core/cycles/". */
static bool is_short_for(const char *wanted, const char *name)
{
	const char *slash = strchr(name, '/');
	const char *start = slash ? slash + 1 : name;
	size_t length = strlen(wanted);

	return strncmp(start, wanted, length) == 0 && strchr(":/,", start[length]);
}

static int refuse_event(const struct profile *profile, const char *wanted, struct error *err)
{
	AUTO_ARRAY const char **names = NULL;

	array_for_each(event, profile->events)
		arrput(names, profile_string(profile, event->name));
	AUTO_FREE char *list = words_join(names, arrlenu(names), ", ");
	return error_set(err, "the profile has no event '%s'; it has %s", wanted,
			 *list ? list : "none");
}

/* The name under which an event such as "cs" is recorded. To be freed. */
static char *recorded_name(const char *spec)
{
	struct perf_event_attr attr = { 0 };
	struct error ignored;

	return event_spec_parse(spec, &attr, &ignored) < 0 ? xstrdup(spec)
							   : event_spec_name_as_asked(spec, &attr);
}

static int find_event(const struct profile *profile, const char *wanted, uint32_t *out,
		      struct error *err)
{
	AUTO_FREE char *alias = recorded_name(wanted);

	*out = NO_ID;
	for (uint32_t i = 0; i < arrlenu(profile->events); i++) {
		const char *name = profile_string(profile, profile->events[i].name);

		if (strcmp(name, wanted) == 0) {
			*out = i;
			break;
		}
		if ((is_short_for(wanted, name) || is_short_for(alias, name) ||
		     strcmp(alias, name) == 0) &&
		    (*out == NO_ID || !has_samples(profile, *out)))
			*out = i;
	}
	return *out == NO_ID ? refuse_event(profile, wanted, err) : 0;
}

static struct selection *select_event(const struct profile *profile, const struct sieve *sieve,
				      uint32_t event)
{
	struct selection selection = { .profile = profile,
				       .filter = *sieve->filter,
				       .event = event };
	size_t count = arrlenu(profile->samples);

	for (size_t i = 0; i < count; i++) {
		const struct sample *sample = &profile->samples[i];

		if (sample->event != event)
			continue;
		selection.unfiltered_samples += sample->count;
		if (sieve_passes(sieve, sample)) {
			arrput(selection.samples, i);
			weight_add(&selection.total, sample);
		}
	}
	return memory_copy(&selection, sizeof(selection));
}

int selection_new(const struct profile *profile, const struct filter *filter,
		  struct selection **out, struct error *err)
{
	uint32_t event = default_event(profile);

	if (filter_check(filter, err) < 0)
		return -1;
	if ((filter->from_ns || filter->to_ns) && profile_has_folded(profile))
		return error_set(err, "--time needs times, and folded stacks have none");
	if (filter->event && find_event(profile, filter->event, &event, err) < 0)
		return -1;

	struct sieve sieve = sieve_of(profile, filter);
	struct selection *selection = select_event(profile, &sieve, event);
	for (uint32_t i = 0; i < arrlenu(profile->events) && !selection->off_cpu; i++) {
		if (is_off_cpu(profile, i) && !is_off_cpu(profile, event))
			selection->off_cpu = select_event(profile, &sieve, i);
	}
	sieve_clear(&sieve);
	*out = selection;
	return 0;
}

void selection_free(struct selection *selection)
{
	while (selection) {
		struct selection *next = selection->off_cpu;

		arrfree(selection->samples);
		free(selection);
		selection = next;
	}
}

uint32_t *selection_of_all_events(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct sieve sieve = sieve_of(profile, &selection->filter);
	uint32_t *samples = NULL;

	for (size_t i = 0; i < arrlenu(profile->samples); i++) {
		if (sieve_passes(&sieve, &profile->samples[i]))
			arrput(samples, i);
	}
	sieve_clear(&sieve);
	return samples;
}

const struct profile_event *selection_event(const struct selection *selection)
{
	static const struct profile_event none;
	const struct profile_event *events = selection->profile->events;

	return selection->event < arrlenu(events) ? &events[selection->event] : &none;
}
