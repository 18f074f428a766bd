#include "output/pgo.h"

#include <inttypes.h>

#include "analysis/code/flow.h"
#include "base/log.h"
#include "output/output.h"

enum {
	PAGE_BYTES = 4096,
};

/* The records of one binary. */
struct export
{
	const struct profile *profile;
	const struct flow *flow;
	uint32_t object;
	FILE *out;
};

static int choose_object(const struct flow *flow, uint32_t *out, struct error *err)
{
	const struct profile *profile = flow->selection->profile;
	AUTO_FREE uint64_t *counts = xcalloc(arrlenu(profile->objects), sizeof(*counts));
	uint32_t best = NO_ID;

	if (!flow->record_count)
		return error_set(
			err,
			"there are no branch records; record with: sudo bpfprof --branch -- COMMAND");
	array_for_each(id, flow->selection->samples) {
		const struct sample *sample = &profile->samples[*id];
		uint32_t object =
			profile->locations[profile->stacks[sample->stack].location].object;

		counts[object] += sample->record_count;
		if (profile->objects[object].kind == OBJECT_FILE && counts[object] &&
		    (best == NO_ID || counts[object] > counts[best]))
			best = object;
	}
	if (best == NO_ID)
		return error_set(err, "no sample with branch records lies in a program or library");

	const char *path = profile_string(profile, profile->objects[best].path);
	if (profile->objects[best].is_missing)
		return error_set(
			err,
			"%s is missing or has changed, so its addresses are not known; try --symfs",
			path);
	log_note(
		"the profile is for %s, whose samples have %.0f%% of the records; --object chooses another",
		path, 100.0 * counts[best] / flow->record_count);
	*out = best;
	return 0;
}

/* Both tools want ranges that end at a taken branch. */
static bool is_wanted(const struct export *export, const struct range *range)
{
	return range->object == export->object && !range->is_tail;
}

static const struct location *end_within(const struct export *export, uint32_t location)
{
	const struct location *at = &export->profile->locations[location];

	return at->object == export->object ? at : NULL;
}

static bool is_internal(const struct export *export, uint32_t branch)
{
	return end_within(export, export->profile->branches[branch].from) &&
	       end_within(export, export->profile->branches[branch].to);
}

/* llvm-profgen counts from the page on which the first executable segment starts. */
static void write_llvm_profgen(const struct export *export)
{
	const struct profile *profile = export->profile;
	uint64_t base = profile->objects[export->object].code_base & -(uint64_t)PAGE_BYTES;
	size_t ranges = 0, branches = 0;

	array_for_each(range, export->flow->ranges)
		ranges += is_wanted(export, range);
	fprintf(export->out, "%zu\n", ranges);
	array_for_each(range, export->flow->ranges)
		if (is_wanted(export, range))
			fprintf(export->out, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n",
				range->start - base, range->end - base, range->count);

	array_for_each(id, export->flow->by_site)
		branches += is_internal(export, *id);
	fprintf(export->out, "%zu\n", branches);
	array_for_each(id, export->flow->by_site)
		if (is_internal(export, *id))
			fprintf(export->out, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
				profile->locations[profile->branches[*id].from].addr - base,
				profile->locations[profile->branches[*id].to].addr - base,
				export->flow->branches[*id].count);
}

/* BOLT takes virtual addresses. One in another object is 0, so calls from there still count. */
static void write_bolt(const struct export *export)
{
	array_for_each(id, export->flow->by_site) {
		const struct location *from =
			end_within(export, export->profile->branches[*id].from);
		const struct location *to = end_within(export, export->profile->branches[*id].to);
		const struct branch_counts *counts = &export->flow->branches[*id];

		if (from || to)
			fprintf(export->out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
				from ? from->addr : 0, to ? to->addr : 0, counts->count,
				counts->mispredicted);
	}
	array_for_each(range, export->flow->ranges)
		if (is_wanted(export, range))
			fprintf(export->out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
				range->start, range->end, range->count);
}

static int export_with(void (*write_records)(const struct export *),
		       const struct selection *selection, FILE *out, struct error *err)
{
	AUTO(flow) *flow = flow_new(selection);
	struct export export = { .profile = selection->profile, .flow = flow, .out = out };

	if (choose_object(flow, &export.object, err) < 0)
		return -1;
	write_records(&export);
	return output_finish(out, err);
}

int pgo_write_llvm_profgen(const struct selection *selection, FILE *out, struct error *err)
{
	return export_with(write_llvm_profgen, selection, out, err);
}

int pgo_write_bolt(const struct selection *selection, FILE *out, struct error *err)
{
	return export_with(write_bolt, selection, out, err);
}
