#include "analysis/data_heat.h"

#include <string.h>

enum {
	MINOR_REGION_SHARE =
		20 /* a region with less than this fraction of a row goes unmentioned */
};

void data_heat_merge(struct data_heat *heat, const struct data_heat *more)
{
	weight_merge(&heat->weight, more->weight);
	heat->stores += more->stores;
	heat->latency += more->latency;
	heat->timed_samples += more->timed_samples;
	for (size_t region = 0; region < REGION_COUNT; region++)
		heat->by_region[region] += more->by_region[region];
}

struct data_heat *data_heat_of_accesses(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct data_heat *heats = xcalloc(arrlenu(profile->accesses), sizeof(*heats));

	array_for_each(index, selection->samples) {
		const struct sample *sample = &profile->samples[*index];

		if (sample->access == NO_ID)
			continue;

		const struct access *access = &profile->accesses[sample->access];
		struct data_heat *heat = &heats[sample->access];
		weight_add(&heat->weight, sample);
		heat->stores += access->is_store ? sample->count : 0;
		heat->latency += sample->latency * sample->count;
		heat->timed_samples += sample->latency ? sample->count : 0;
		heat->by_region[access->region] += sample->count;
	}
	return heats;
}

static bool has_latency(const struct selection *selection)
{
	array_for_each(index, selection->samples)
		if (selection->profile->samples[*index].latency)
			return true;
	return false;
}

void data_heat_columns(const struct selection *selection, struct column out[HEAT_CELL_COUNT])
{
	const struct column columns[HEAT_CELL_COUNT] = {
		{ "percent", "Share", SHARE_FLAGS | COLUMN_BLANK_NULL },
		{ "samples", "Samples", COLUMN_BLANK_NULL },
		{ "loads", "Loads", COLUMN_BLANK_NULL },
		{ "stores", "Stores", COLUMN_BLANK_NULL },
		{ "latency", has_latency(selection) ? "Cycles" : NULL, COLUMN_BLANK_NULL },
		{ "region", "Region", COLUMN_DIM | COLUMN_BLANK_NULL },
	};

	memcpy(out, columns, sizeof(columns));
}

/* "heap", or "stack+heap"; of those samples whose region is known. */
static struct cell region_cell(const struct data_heat *heat, struct report *report)
{
	static const char *const names[REGION_COUNT] = { [REGION_GLOBAL] = "global",
							 [REGION_STACK] = "stack",
							 [REGION_HEAP] = "heap",
							 [REGION_THREAD_LOCAL] = "thread" };
	const char *text = NULL;

	for (size_t region = REGION_UNKNOWN + 1; region < REGION_COUNT; region++)
		if (heat->by_region[region] > heat->weight.samples / MINOR_REGION_SHARE)
			text = text ? report_format(report, "%s+%s", text, names[region])
				    : names[region];
	return text_cell(text);
}

void data_heat_cells(const struct selection *selection, const struct data_heat *heat,
		     struct report *report, struct cell out[HEAT_CELL_COUNT])
{
	const struct cell cells[HEAT_CELL_COUNT] = {
		NUMBER_CELL(selection_percent(selection, heat->weight.period)),
		COUNT_CELL(heat->weight.samples),
		COUNT_CELL(heat->weight.samples - heat->stores),
		COUNT_CELL(heat->stores),
		heat->timed_samples ? NUMBER_CELL((double)heat->latency / heat->timed_samples)
				    : NULL_CELL,
		region_cell(heat, report),
	};

	memcpy(out, cells, sizeof(cells));
}
