#include "analysis/code/flow.h"

#include <elf.h>

enum {
	/* No compiler emits straight code this long: such a range means that records were lost. */
	MAX_RANGE_BYTES = 1 << 15,
	RECENT_RANGES = 4096,
};

/* Where each distinct range is kept while records are counted. */
struct range_index {
	struct recent_range {
		uint64_t pair; /* of branches; 0 if unused */
		uint32_t range;
	} recent[RECENT_RANGES];
	struct idmap by_ends; /* of the locations of the start and the end */
	struct idmap by_tail; /* of the start's location and the tail's length */
};

static bool is_in_other_symbol(const struct profile *profile, uint32_t a, uint32_t b)
{
	uint32_t first = profile_outer_frame(profile, a)->function;
	uint32_t second = profile_outer_frame(profile, b)->function;

	return first != second && !profile->functions[first].is_unnamed &&
	       !profile->functions[second].is_unnamed;
}

/* Whether code could run from one location to another without a branch. */
static bool is_close_above(const struct profile *profile, uint32_t low_id, uint32_t high_id)
{
	const struct location *low = &profile->locations[low_id];
	const struct location *high = &profile->locations[high_id];

	return low->object == high->object && low->addr <= high->addr &&
	       high->addr - low->addr < MAX_RANGE_BYTES &&
	       profile->objects[low->object].kind != OBJECT_UNKNOWN &&
	       !is_in_other_symbol(profile, low_id, high_id);
}

static uint32_t add_range(struct flow *flow, uint32_t location, uint64_t end, bool is_tail)
{
	const struct location *start = &flow->selection->profile->locations[location];

	arrput(flow->ranges, ((struct range){ .start = start->addr,
					      .end = end,
					      .object = start->object,
					      .location = location,
					      .is_tail = is_tail }));
	return arrlenu(flow->ranges) - 1;
}

/* The range between two branches, added if it is new; NO_ID if code cannot run straight so. */
static uint32_t find_range(struct flow *flow, struct range_index *index, uint32_t before,
			   uint32_t branch)
{
	const struct profile *profile = flow->selection->profile;
	uint32_t start = profile->branches[before].to, end = profile->branches[branch].from;

	if (!is_close_above(profile, start, end))
		return NO_ID;

	uint32_t *slot = idmap_slot(&index->by_ends, idmap_pair(start, end));
	if (*slot == NO_ID)
		*slot = add_range(flow, start, profile->locations[end].addr, false);
	flow->branches[branch].repeats |= before == branch;
	return *slot;
}

/* Returns whether there is one that ends at the record. */
static bool count_range(struct flow *flow, struct range_index *index,
			const struct branch_record *record, bool is_fair)
{
	uint64_t pair = idmap_pair(record[-1].branch + 1, record->branch);
	struct recent_range *recent = &index->recent[idmap_hash(pair) % RECENT_RANGES];

	if (recent->pair != pair)
		*recent = (struct recent_range){ pair, find_range(flow, index, record[-1].branch,
								  record->branch) };
	if (recent->range == NO_ID)
		return false;

	struct range *range = &flow->ranges[recent->range];
	range->count++;
	range->fair += is_fair;
	range->timed += record->cycles != 0;
	range->cycles += record->cycles;
	flow->branches[record->branch].fair += is_fair;
	return true;
}

static void count_tail(struct flow *flow, struct range_index *index,
		       const struct branch_record *last, uint16_t length)
{
	const struct profile *profile = flow->selection->profile;
	uint32_t start = profile->branches[last->branch].to;
	uint32_t *slot = idmap_slot(&index->by_tail, idmap_pair(start, length));

	if (*slot == NO_ID)
		*slot = add_range(flow, start, profile->locations[start].addr + length - 1, true);
	flow->ranges[*slot].count++;
	flow->ranges[*slot].fair++;
}

void branch_counts_add(struct branch_counts *counts, const struct branch_record *record)
{
	counts->count++;
	counts->judged += (record->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED)) != 0;
	counts->mispredicted += (record->flags & BRANCH_MISPREDICTED) != 0;
	counts->aborted += (record->flags & BRANCH_ABORT) != 0;
}

static void count_trace(struct flow *flow, struct range_index *index, const struct sample *sample)
{
	const struct profile *profile = flow->selection->profile;
	const struct branch_record *records = &profile->branch_records[sample->first_record];
	bool is_forward = sample->trace_end != TRACE_NONE;

	flow->record_count += sample->record_count;
	for (uint32_t i = 0; i < sample->record_count; i++) {
		branch_counts_add(&flow->branches[records[i].branch], &records[i]);
		if (i && !(records[i].flags & BRANCH_AFTER_GAP))
			flow->is_straight[sample->first_record + i] =
				count_range(flow, index, &records[i],
					    is_forward || i + 1 < sample->record_count);
	}
	if (sample->trace_tail)
		count_tail(flow, index, &records[sample->record_count - 1], sample->trace_tail);
}

static void count_records(struct flow *flow)
{
	const struct selection *selection = flow->selection;
	struct range_index index = { 0 };

	array_for_each(id, selection->samples) {
		const struct sample *sample = &selection->profile->samples[*id];

		if (sample->trace_end != TRACE_NONE)
			flow->source = BRANCH_SOURCE_EMULATED;
		else if (sample->record_count && flow->source == BRANCH_SOURCE_NONE)
			flow->source = BRANCH_SOURCE_HARDWARE;
		flow->trace_count += sample->record_count || sample->trace_end != TRACE_NONE;
		if (sample->record_count)
			count_trace(flow, &index, sample);
	}
	idmap_clear(&index.by_ends);
	idmap_clear(&index.by_tail);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->start, b->start) ?:
	       COMPARE(a->end, b->end) ?: COMPARE(a->is_tail, b->is_tail);
}

static int compare_steps(const void *left, const void *right)
{
	const struct flow_step *a = left, *b = right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->addr, b->addr);
}

/* Lists each range's two edges as changes in the number of passes, then sums them up. */
static void build_steps(struct flow *flow)
{
	AUTO_ARRAY struct flow_step *edges = NULL;
	struct flow_step step = { 0 };

	array_for_each(range, flow->ranges) {
		arrput(edges, ((struct flow_step){ range->start, range->count, range->fair, 0,
						   range->object, range->location }));
		arrput(edges, ((struct flow_step){ range->end + flow->min_length, -range->count,
						   -range->fair, range->is_tail ? 0 : range->fair,
						   range->object, NO_ID }));
	}
	array_sort(edges, compare_steps);
	array_for_each(edge, edges) {
		step.addr = edge->addr;
		step.object = edge->object;
		step.passes += edge->passes;
		step.fair += edge->fair;
		step.taken += edge->taken;
		if (edge->location != NO_ID)
			step.location = edge->location;
		if (edge == &arrlast(edges) || compare_steps(edge, edge + 1)) {
			arrput(flow->steps, step);
			step.taken = 0;
		}
	}
}

/* The last step at or below an address in its object, or NULL. */
static const struct flow_step *step_at(const struct flow *flow, uint32_t object, uint64_t addr)
{
	const struct flow_step key = { .addr = addr, .object = object };
	size_t count = bisect(i, arrlenu(flow->steps), compare_steps(&flow->steps[i], &key) <= 0);

	return count && flow->steps[count - 1].object == object ? &flow->steps[count - 1] : NULL;
}

uint64_t flow_passes(const struct flow *flow, uint32_t object, uint64_t addr)
{
	const struct flow_step *step = step_at(flow, object, addr);

	return step ? step->passes : 0;
}

struct odds flow_odds(const struct flow *flow, uint32_t object, uint64_t addr)
{
	const struct flow_step *here = step_at(flow, object, addr);
	const struct flow_step *next = step_at(flow, object, addr + flow->min_length);

	return (struct odds){ .reached = here ? here->fair : 0,
			      .taken = next && next->addr == addr + flow->min_length ? next->taken
										     : 0 };
}

bool flow_falls_through(struct odds odds)
{
	return odds.reached > odds.taken && (odds.reached - odds.taken) * 100 >= odds.reached;
}

static uint8_t type_from_code(const struct profile *profile, const struct code *code,
			      const struct location *from, const struct location *to)
{
	struct instruction instruction = instruction_at(profile, code, from->addr);
	bool is_to_kernel = profile->objects[to->object].kind == OBJECT_KERNEL;

	if (is_to_kernel && profile->objects[from->object].kind != OBJECT_KERNEL)
		return instruction.branch_type == PERF_BR_SYSCALL ? PERF_BR_SYSCALL : PERF_BR_IRQ;
	if (instruction.target && to->object == from->object && instruction.target != to->addr)
		return PERF_BR_UNKNOWN;
	return instruction.branch_type;
}

static uint8_t derive_type(const struct flow *flow, const struct branch *branch)
{
	const struct profile *profile = flow->selection->profile;
	const struct location *from = &profile->locations[branch->from];
	const struct code *code = instruction_code_at(profile, from->object, from->addr);

	if (code)
		return type_from_code(profile, code, from, &profile->locations[branch->to]);

	/* What is sometimes passed over is conditional, or else it was interrupted. */
	bool is_near = is_close_above(profile, branch->from, branch->to) ||
		       is_close_above(profile, branch->to, branch->from);
	if (is_near && flow_falls_through(flow_odds(flow, from->object, from->addr)))
		return PERF_BR_COND;
	return PERF_BR_UNKNOWN;
}

static int compare_site(const struct profile *profile, uint32_t branch, const struct location *site)
{
	return location_compare(&profile->locations[profile->branches[branch].from], site);
}

static int compare_branches(const void *left, const void *right, void *context)
{
	const struct flow *flow = context;
	const struct profile *profile = flow->selection->profile;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return compare_site(profile, a, &profile->locations[profile->branches[b].from]) ?:
	       COMPARE(flow->branches[b].fair, flow->branches[a].fair) ?: COMPARE(a, b);
}

struct branch_site flow_site(const struct flow *flow, uint32_t object, uint64_t addr)
{
	const struct profile *profile = flow->selection->profile;
	const struct location key = { .addr = addr, .object = object };
	size_t count = arrlenu(flow->by_site);
	size_t first = bisect(i, count, compare_site(profile, flow->by_site[i], &key) < 0);
	struct branch_site site = { 0 };

	for (size_t i = first; i < count && !compare_site(profile, flow->by_site[i], &key); i++) {
		site.branches = &flow->by_site[first];
		site.count++;
		site.fair += flow->branches[flow->by_site[i]].fair;
	}
	return site;
}

struct flow *flow_new(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct flow *flow = NEW(struct flow);

	flow->selection = selection;
	flow->branches = xcalloc(arrlenu(profile->branches), sizeof(*flow->branches));
	flow->is_straight = xcalloc(arrlenu(profile->branch_records), sizeof(bool));
	flow->min_length = arrlenu(profile->runs) && profile->runs[0].machine == EM_AARCH64 ? 4 : 1;
	count_records(flow);
	array_sort(flow->ranges, compare_ranges);
	build_steps(flow);
	for (size_t i = 0; i < arrlenu(profile->branches); i++) {
		const struct branch *branch = &profile->branches[i];

		if (!flow->branches[i].count)
			continue;
		flow->branches[i].type = branch->type ?: derive_type(flow, branch);
		arrput(flow->by_site, i);
	}
	array_sort_with(flow->by_site, compare_branches, flow);
	return flow;
}

void flow_free(struct flow *flow)
{
	if (!flow)
		return;
	free(flow->branches);
	free(flow->is_straight);
	arrfree(flow->by_site);
	arrfree(flow->ranges);
	arrfree(flow->steps);
	free(flow);
}

static const struct {
	const char *name, *abbreviation;
} type_names[] = {
	[PERF_BR_COND] = { "conditional", "cond" },
	[PERF_BR_UNCOND] = { "jump", "jump" },
	[PERF_BR_IND] = { "indirect jump", "jump*" },
	[PERF_BR_CALL] = { "call", "call" },
	[PERF_BR_IND_CALL] = { "indirect call", "call*" },
	[PERF_BR_RET] = { "return", "ret" },
	[PERF_BR_SYSCALL] = { "system call", "syscall" },
	[PERF_BR_SYSRET] = { "system return", "sysret" },
	[PERF_BR_COND_CALL] = { "conditional call", "call?" },
	[PERF_BR_COND_RET] = { "conditional return", "ret?" },
	[PERF_BR_ERET] = { "exception return", "eret" },
	[PERF_BR_IRQ] = { "interrupt", "irq" },
	[PERF_BR_SERROR] = { "system error", "serror" },
};

const char *branch_type_name(uint8_t type)
{
	return type < ARRAY_SIZE(type_names) ? type_names[type].name : NULL;
}

const char *branch_type_abbreviation(uint8_t type)
{
	return type < ARRAY_SIZE(type_names) ? type_names[type].abbreviation : NULL;
}
