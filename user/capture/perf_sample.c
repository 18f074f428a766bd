#include "capture/perf_sample.h"

#include "base/clock.h"
#include "capture/event_spec.h"

/* Linux 6.8 added this, and older headers lack it. */
#define BRANCH_HAS_COUNTERS (UINT64_C(1) << 19)

#define ALL_REGS ((1U << REG_SLOTS) - 1)

/* One of the fields that are a single word, or 0 if the event does not sample it. */
static inline uint64_t read_word(const struct perf_event_attr *attr, uint64_t field,
				 struct reader *in)
{
	return attr->sample_type & field ? reader_u64(in) : 0;
}

static uint64_t default_period(const struct perf_event_attr *attr)
{
	if (!attr->freq)
		return attr->sample_period ?: 1;
	if (attr->sample_freq && event_spec_flags(attr) & EVENT_COUNTS_NS)
		return NS_PER_SECOND / attr->sample_freq;
	return 1;
}

static void read_fixed_fields(const struct perf_event_attr *attr, struct reader *in,
			      struct perf_record *out)
{
	struct raw_sample *sample = &out->event.sample;
	uint64_t fields = attr->sample_type;

	read_word(attr, PERF_SAMPLE_IDENTIFIER, in);
	out->ip = read_word(attr, PERF_SAMPLE_IP, in);
	uint64_t task = fields & PERF_SAMPLE_TID ? reader_u64(in) : UINT64_MAX;
	out->event.task = (struct task_id){ (pid_t)task, (pid_t)(task >> 32) };
	out->event.time_ns = read_word(attr, PERF_SAMPLE_TIME, in);
	sample->memory.addr = read_word(attr, PERF_SAMPLE_ADDR, in);
	read_word(attr, PERF_SAMPLE_ID, in);
	read_word(attr, PERF_SAMPLE_STREAM_ID, in);
	uint32_t cpu = fields & PERF_SAMPLE_CPU ? reader_u64(in) : NO_CPU;
	sample->cpu = MIN(cpu, NO_CPU);
	sample->period = fields & PERF_SAMPLE_PERIOD ? reader_u64(in) : default_period(attr);
}

static void read_counters(uint64_t format, struct reader *in, struct perf_counters *out)
{
	unsigned times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
			 !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint64_t count = 1;

	/* A group has its times once, in front; a lone counter has them between value and id. */
	if (format & PERF_FORMAT_GROUP) {
		count = reader_u64(in);
		reader_array(in, times, sizeof(uint64_t));
		times = 0;
	}
	out->id_offset = 1 + times;
	out->stride = out->id_offset + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
	out->words = reader_array(in, count, out->stride * sizeof(uint64_t));
	out->count = out->words && format & PERF_FORMAT_ID ? count : 0;
}

/* A call chain is a row of parts, each led by a marker that names its mode. */
static void read_call_chain(const struct perf_event_attr *attr, uint64_t context, struct reader *in,
			    struct raw_sample *sample)
{
	uint64_t count = reader_u64(in), frames = 0;
	const uint64_t *words = reader_array(in, count, sizeof(*words));
	bool has_other_part = false;

	for (uint64_t start = 0, end; words && start < count; start = end + 1) {
		for (end = start; end < count && words[end] < PERF_CONTEXT_MAX;)
			end++;
		if (end > start && context == PERF_CONTEXT_KERNEL) {
			sample->kernel_chain = words + start;
			sample->kernel_depth = end - start;
		} else if (end > start && context == PERF_CONTEXT_USER) {
			sample->user_chain = words + start;
			sample->user_depth = end - start;
		} else if (end > start) {
			has_other_part = true;
		}
		frames += end - start;
		if (end < count)
			context = words[end];
	}
	if (frames == (uint64_t)(attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH))
		sample->end = STACK_TOO_DEEP;
	else if (frames && !sample->user_depth && !has_other_part && !attr->exclude_callchain_user)
		sample->end = STACK_KERNEL_ONLY;
}

static void read_branches(uint64_t filter, struct reader *in, struct raw_sample *sample)
{
	uint64_t count = reader_u64(in);

	if (filter & PERF_SAMPLE_BRANCH_HW_INDEX)
		reader_u64(in);
	sample->branches = reader_array(in, count, sizeof(struct raw_branch));
	sample->branch_count = sample->branches ? count : 0;
	if (filter & BRANCH_HAS_COUNTERS)
		reader_array(in, count, sizeof(uint64_t));

	sample->branches_are_filtered =
		!(filter & PERF_SAMPLE_BRANCH_ANY) &&
		filter & (PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
			  PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND |
			  PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL);
}

/*
 * Sets the copy's registers and its address from one value for each bit of `mask`. False if the
 * mask is not one of this architecture, or lacks the instruction or stack pointer.
 */
static bool place_registers(const struct register_map *map, uint64_t mask, const uint64_t *values,
			    bool is_32_bit, struct stack_copy *copy)
{
	bool has_ip = false;

	if (mask >> map->count)
		return false;
	*copy = (struct stack_copy){ .is_32_bit = is_32_bit };
	for (; mask; mask &= mask - 1) {
		uint8_t slot = map->slots[__builtin_ctzll(mask)];
		uint64_t value = is_32_bit ? (uint32_t)*values++ : *values++;

		if (slot < REG_SLOTS) {
			copy->state.regs[slot] = value;
			copy->known_regs |= 1U << slot;
		} else if (slot == SLOT_IP) {
			copy->state.ip = value;
			has_ip = true;
		} else if (slot == SLOT_FLAGS) {
			copy->state.flags = value;
		}
	}
	copy->addr = copy->state.regs[ROLE_SP];
	return has_ip && copy->known_regs & 1U << ROLE_SP;
}

/* Returns whether the copy now has registers. */
static bool read_user_regs(const struct arch *arch, const struct perf_event_attr *attr,
			   struct reader *in, struct perf_record *out)
{
	uint64_t abi = reader_u64(in), mask = attr->sample_regs_user;

	if (abi == PERF_SAMPLE_REGS_ABI_NONE) {
		if (out->event.sample.kernel_depth && !stack_is_cut(out->event.sample.end))
			out->event.sample.end = STACK_KERNEL_ONLY;
		return false;
	}

	const uint64_t *values = reader_array(in, __builtin_popcountll(mask), sizeof(*values));
	if (!values || !arch ||
	    !place_registers(&arch->perf_regs, mask, values, abi == PERF_SAMPLE_REGS_ABI_32,
			     &out->copy))
		return false;
	/* A precise event's registers are from after the instruction. */
	if (out->copy.known_regs == ALL_REGS && out->copy.state.ip == out->ip && !attr->precise_ip)
		out->event.sample.state = &out->copy.state;
	return true;
}

static void read_user_stack(struct reader *in, struct stack_copy *copy)
{
	uint64_t room = reader_u64(in);

	copy->bytes = reader_bytes(in, room);
	uint64_t used = room ? reader_u64(in) : 0;
	copy->size = MIN(used, room);
}

static void read_memory_access(const struct perf_event_attr *attr, struct reader *in,
			       struct memory_access *memory)
{
	/* Both forms of the weight have the access's latency in their low half. */
	memory->latency = (uint32_t)read_word(attr, PERF_SAMPLE_WEIGHT_TYPE, in);
	memory->is_store = read_word(attr, PERF_SAMPLE_DATA_SRC, in) & PERF_MEM_OP_STORE;
}

/* In call-stack mode the branch records are the user's open calls, innermost first. */
static void use_branches_as_calls(bool in_user, struct perf_record *out)
{
	struct raw_sample *sample = &out->event.sample;
	uint32_t count = sample->branch_count, depth = 1;

	sample->branch_count = 0;
	if (!count)
		return;
	if (in_user)
		out->lbr_chain[0] = out->ip;
	else
		out->lbr_chain[0] = sample->user_depth ? *sample->user_chain : sample->branches->to;
	for (uint32_t i = 0; i < MIN(count, MAX_LBR_CALLS) && sample->branches[i].from; i++)
		out->lbr_chain[depth++] = sample->branches[i].from + 1;
	sample->user_chain = out->lbr_chain;
	sample->user_depth = depth;
	sample->end = count > MAX_LBR_CALLS ? STACK_TOO_DEEP : STACK_UNCHECKED;
}

/* The chains tell where the interrupt landed. The sample's own address and mode name the leaf. */
static void start_stack_at_ip(unsigned cpu_mode, struct perf_record *out)
{
	struct raw_sample *sample = &out->event.sample;
	uint64_t leaf;

	if (cpu_mode == PERF_RECORD_MISC_USER) {
		sample->kernel_depth = 0;
		if (sample->end == STACK_KERNEL_ONLY)
			sample->end = STACK_UNCHECKED;
		if (!sample->user_depth && !sample->copy) {
			sample->user_chain = &out->ip;
			sample->user_depth = 1;
		}
		leaf = sample->copy ? sample->copy->state.ip : *sample->user_chain;
	} else {
		/* The address of a guest or a hypervisor means nothing in this machine's maps. */
		if (cpu_mode != PERF_RECORD_MISC_KERNEL)
			out->ip = sample->kernel_depth = 0;
		if (!sample->kernel_depth) {
			sample->kernel_chain = &out->ip;
			sample->kernel_depth = 1;
		}
		leaf = *sample->kernel_chain;
	}
	if (leaf != out->ip)
		sample->precise_ip = out->ip;
}

bool perf_sample_decode(const struct arch *arch, const struct perf_event_attr *attr,
			unsigned cpu_mode, struct reader *in, struct perf_record *out)
{
	struct raw_sample *sample = &out->event.sample;
	bool in_user = cpu_mode == PERF_RECORD_MISC_USER;
	uint64_t fields = attr->sample_type;

	out->event.kind = EVENT_SAMPLE;
	*sample = (struct raw_sample){ .count = 1, .end = STACK_UNCHECKED };
	out->counters.count = 0;

	read_fixed_fields(attr, in, out);
	if (fields & PERF_SAMPLE_READ)
		read_counters(attr->read_format, in, &out->counters);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		read_call_chain(attr, in_user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL, in,
				sample);
	if (fields & PERF_SAMPLE_RAW) /* padded, with its length, to whole words */
		reader_bytes(in, ((reader_u32(in) + UINT64_C(11)) & ~UINT64_C(7)) - 4);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		read_branches(attr->branch_sample_type, in, sample);
	bool has_regs = fields & PERF_SAMPLE_REGS_USER && read_user_regs(arch, attr, in, out);
	if (fields & PERF_SAMPLE_STACK_USER)
		read_user_stack(in, &out->copy);
	read_memory_access(attr, in, &sample->memory);
	if (in->failed)
		return false;

	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		use_branches_as_calls(in_user, out);
	if (has_regs && fields & PERF_SAMPLE_STACK_USER) {
		sample->copy = &out->copy;
		sample->user_depth = 0;
	}
	start_stack_at_ip(cpu_mode, out);
	return true;
}
