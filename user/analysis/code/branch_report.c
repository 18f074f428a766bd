#include "analysis/code/branch_report.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/view_parts.h"
#include "base/text.h"

void report_branch_source(struct report *report, const struct flow *flow)
{
	static const char *const names[] = {
		[BRANCH_SOURCE_NONE] = "none",
		[BRANCH_SOURCE_HARDWARE] = "hardware",
		[BRANCH_SOURCE_EMULATED] = "emulated",
	};

	report_add_field(report, "branch_source", text_cell(names[flow->source]));
	report_add_field(report, "branch_records", COUNT_CELL(flow->record_count));
	if (flow->source == BRANCH_SOURCE_NONE)
		report_add_headline(report, "No branch records");
	else
		report_add_headline(report, "%s %s branch record%s, from %s sample%s",
				    view_format_count(report, flow->record_count),
				    names[flow->source], text_plural(flow->record_count),
				    view_format_count(report, flow->trace_count),
				    text_plural(flow->trace_count));
}

void report_how_to_record(struct report *report, const struct flow *flow)
{
	if (flow->source == BRANCH_SOURCE_NONE)
		report_add_note(
			report,
			"To record branches, on any machine: sudo bpfprof --branch -- COMMAND");
}

int require_addresses(const struct profile *profile, struct error *err)
{
	if (profile_has_folded(profile))
		return error_set(err, "this view needs addresses, and folded stacks have none");
	return 0;
}

static bool is_unnamed(const struct profile *profile, uint32_t location)
{
	return profile->functions[profile_outer_frame(profile, location)->function].is_unnamed;
}

const char *address_label(struct report *report, const struct profile *profile, uint32_t location)
{
	const struct location *at = &profile->locations[location];

	if (is_unnamed(profile, location))
		return report_format(report, "%s+0x%" PRIx64, object_name(profile, at->object),
				     at->addr);
	if (!at->symbol_offset || at->symbol_offset == NO_ID)
		return symbol_name_at(profile, location);
	return report_format(report, "%s+0x%x", symbol_name_at(profile, location),
			     at->symbol_offset);
}

const char *lines_label(struct report *report, const char *path, uint32_t first, uint32_t last)
{
	if (!first)
		return NULL;
	if (first == last)
		return report_format(report, "%s:%u", basename(path), first);
	return report_format(report, "%s:%u-%u", basename(path), first, last);
}

const char *frame_label(struct report *report, const struct profile *profile, uint32_t frame)
{
	const struct frame *at = &profile->frames[frame];

	return lines_label(report, profile_string(profile, at->file), at->line, at->line);
}

const char *owner_label(const struct profile *profile, uint32_t location)
{
	if (is_unnamed(profile, location))
		return object_name(profile, profile->locations[location].object);
	return symbol_name_at(profile, location);
}

const char *spot_label(struct report *report, const struct profile *profile, uint32_t location)
{
	const struct location *at = &profile->locations[location];

	if (is_unnamed(profile, location))
		return report_format(report, "+0x%" PRIx64, at->addr);
	if (profile->frames[at->frame].line)
		return frame_label(report, profile, at->frame);
	return at->symbol_offset == NO_ID ? "" : report_format(report, "+0x%x", at->symbol_offset);
}

const char *place_label(struct report *report, const struct profile *profile, uint32_t location)
{
	const char *line = frame_label(report, profile, profile->locations[location].frame);

	if (!line)
		return address_label(report, profile, location);
	return report_format(report, "%s %s", symbol_name_at(profile, location), line);
}

const char *label_near(struct report *report, const struct profile *profile, uint32_t location,
		       uint32_t known)
{
	const struct location *at = &profile->locations[location];

	if (is_unnamed(profile, location) && is_unnamed(profile, known) &&
	    at->object == profile->locations[known].object)
		return spot_label(report, profile, location);
	if (!at->symbol_offset)
		return address_label(report, profile, location);
	if (profile_outer_frame(profile, location)->function !=
	    profile_outer_frame(profile, known)->function)
		return place_label(report, profile, location);

	const struct frame *frame = &profile->frames[at->frame];
	if (frame->line && frame->file == profile->frames[profile->locations[known].frame].file)
		return report_format(report, ":%u", frame->line);
	return spot_label(report, profile, location);
}
