#include "capture/branch_decode.h"

#include <linux/perf_event.h>

/* Fields of the flags word. Its lowest four bits are those of enum branch_flag. */
#define OUTCOME_OF(flags) ((flags)&0xf)
#define CYCLES_OF(flags) ((flags) >> 4 & 0xffff)
#define TYPE_OF(flags) ((flags) >> 20 & 0xf)
#define SPECULATION_OF(flags) ((flags) >> 24 & 0x3)

enum {
	PAGE_BITS = 12,
	HUGE_PAGE_BITS = 21,
};

static uint8_t crossed_page_bits(const struct raw_branch *raw)
{
	uint64_t changed = raw->from ^ raw->to;

	/* The kernel zeroes an end that lies where the recording may not look. */
	if (!raw->from || !raw->to)
		return 0;
	if (changed >> HUGE_PAGE_BITS)
		return HUGE_PAGE_BITS;
	return changed >> PAGE_BITS ? PAGE_BITS : 0;
}

uint32_t branch_decode(const struct raw_sample *sample, struct placement *placement,
		       struct resolved_branch *out)
{
	uint64_t last_target = 0; /* 0 where it is not known */
	uint32_t count = 0;

	for (uint32_t i = sample->branch_count; i-- > 0;) {
		const struct raw_branch *raw = &sample->branches[i];

		/* The real path goes on around a wrong-path record, but not around an empty one. */
		if (SPECULATION_OF(raw->flags) == PERF_BR_SPEC_WRONG_PATH)
			continue;
		if (!raw->from && !raw->to) {
			last_target = 0;
			continue;
		}

		struct resolved_branch *branch = &out[count];
		*branch = (struct resolved_branch){
			.from = placement_of_either(placement, raw->from),
			.to = placement_of_either(placement, raw->to),
			.cycles = CYCLES_OF(raw->flags),
			.type = TYPE_OF(raw->flags),
			.flags = OUTCOME_OF(raw->flags),
			.page_bits = crossed_page_bits(raw),
		};
		if (count &&
		    (sample->branches_are_filtered || !last_target || raw->from < last_target ||
		     branch->from.object != branch[-1].to.object))
			branch->flags |= BRANCH_AFTER_GAP;
		last_target = raw->to;
		count++;
	}
	return count;
}
