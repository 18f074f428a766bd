#include "analysis/thread_time.h"

/* A renamed thread has several rows in the profile, and one here. */
static struct thread_time *find_thread(const struct profile *profile, uint32_t thread,
				       struct idmap *rows, struct thread_time **times)
{
	uint32_t *row = idmap_slot(
		rows, idmap_pair(profile->threads[thread].pid, profile->threads[thread].tid));

	if (*row == NO_ID) {
		*row = arrlenu(*times);
		arrput(*times, (struct thread_time){ .thread = thread });
	}
	struct thread_time *time = &(*times)[*row];
	time->thread = MAX(time->thread, thread);
	return time;
}

static int compare_times(const void *a, const void *b)
{
	const struct thread_time *x = a, *y = b;

	return COMPARE(y->blocked_ns, x->blocked_ns) ?: COMPARE(x->thread, y->thread);
}

struct thread_time *thread_times(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_IDMAP struct idmap rows = { 0 };
	struct thread_time *times = NULL;

	array_for_each(index, selection->samples) {
		const struct sample *sample = &profile->samples[*index];

		weight_add(&find_thread(profile, sample->thread, &rows, &times)->on_cpu, sample);
	}
	array_for_each(index, selection->off_cpu->samples) {
		const struct sample *sample = &profile->samples[*index];

		find_thread(profile, sample->thread, &rows, &times)->blocked_ns += sample->period;
	}
	array_sort(times, compare_times);
	return times;
}

bool thread_time_on_cpu(const struct selection *selection, struct weight weight, uint64_t *cpu_ns)
{
	*cpu_ns = weight.period;
	return selection_event(selection)->flags & EVENT_COUNTS_NS;
}
