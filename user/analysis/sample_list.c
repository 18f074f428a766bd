#include "analysis/sample_list.h"

#include "analysis/view_parts.h"

const struct column sample_columns[SAMPLE_COLUMN_COUNT] = {
	{ .key = "time_ns" },  { .key = "comm" },     { .key = "pid" },	    { .key = "tid" },
	{ .key = "cpu" },      { .key = "event" },    { .key = "samples" }, { .key = "period" },
	{ .key = "function" }, { .key = "object" },   { .key = "address" }, { .key = "file" },
	{ .key = "line" },     { .key = "complete" }, { .key = "stack" },
};

static int compare_times(const void *a, const void *b, void *context)
{
	const struct sample *samples = context;
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return COMPARE(samples[x].time_ns, samples[y].time_ns) ?: COMPARE(x, y);
}

static bool is_in_order(const struct sample_list *list)
{
	for (size_t i = 1; i < arrlenu(list->samples); i++)
		if (compare_times(&list->samples[i - 1], &list->samples[i],
				  list->profile->samples) > 0)
			return false;
	return true;
}

struct sample_list *sample_list_new(const struct selection *selection, size_t limit)
{
	struct sample_list *list = NEW(struct sample_list);

	list->profile = selection->profile;
	if (selection->filter.event) {
		array_for_each(index, selection->samples)
			arrput(list->samples, *index);
	} else {
		list->samples = selection_of_all_events(selection);
	}
	if (!list->samples)
		return list;

	size_t count = arrlenu(list->samples);
	if (!is_in_order(list))
		qsort_r(list->samples, count, sizeof(*list->samples), compare_times,
			list->profile->samples);
	list->cut = count - MIN(count, limit);
	arrsetlen(list->samples, count - list->cut);
	return list;
}

void sample_list_free(struct sample_list *list)
{
	if (!list)
		return;
	arrfree(list->samples);
	arrfree(list->path);
	free(list);
}

static struct cell path_cell(struct sample_list *list, uint32_t stack)
{
	const struct profile *profile = list->profile;

	arrclear(list->path);
	for (; stack != NO_ID; stack = profile->stacks[stack].parent) {
		uint32_t frame = profile->locations[profile->stacks[stack].location].frame;

		for (; frame != NO_ID; frame = profile->frames[frame].caller)
			arrput(list->path, function_name(profile, profile->frames[frame].function));
	}

	size_t depth = arrlenu(list->path);
	for (size_t i = 0; i < depth / 2; i++) {
		const char *inner = list->path[i];

		list->path[i] = list->path[depth - 1 - i];
		list->path[depth - 1 - i] = inner;
	}
	return (struct cell){ .kind = CELL_PATH, .list_size = depth, .path = list->path };
}

void sample_list_row(struct sample_list *list, size_t row, struct cell cells[SAMPLE_COLUMN_COUNT])
{
	const struct profile *profile = list->profile;
	const struct sample *sample = &profile->samples[list->samples[row]];
	const struct thread *thread = &profile->threads[sample->thread];
	const struct location *location =
		&profile->locations[profile->stacks[sample->stack].location];
	const struct frame *frame = &profile->frames[location->frame];
	bool is_folded = thread->tid == NO_ID && !location->addr;

	*cells++ = is_folded ? NULL_CELL : COUNT_CELL(sample->time_ns);
	*cells++ = text_cell(profile_string(profile, thread->comm));
	*cells++ = id_cell(thread->pid);
	*cells++ = id_cell(thread->tid);
	*cells++ = id_cell(sample->cpu == NO_CPU ? NO_ID : sample->cpu);
	*cells++ = text_cell(profile_string(profile, profile->events[sample->event].name));
	*cells++ = COUNT_CELL(sample->count);
	*cells++ = COUNT_CELL(sample->period);
	*cells++ = text_cell(function_name(profile, frame->function));
	*cells++ = text_cell(function_object_name(profile, frame->function));
	*cells++ = is_folded ? NULL_CELL : ADDRESS_CELL(location->addr);
	*cells++ = text_cell(profile_string(profile, frame->file));
	*cells++ = id_cell(frame->line ?: NO_ID);
	*cells++ = sample->end == STACK_UNCHECKED ? NULL_CELL
						  : FLAG_CELL(stack_is_complete(sample->end));
	*cells = path_cell(list, sample->stack);
}

int view_samples(const struct selection *selection, const struct view_options *options,
		 struct report *report, struct error *err UNUSED)
{
	report->samples = sample_list_new(selection, view_row_limit(options, SIZE_MAX));
	return 0;
}
