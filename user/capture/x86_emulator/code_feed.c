#include "capture/x86_emulator/code_feed.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "capture/x86_emulator/emulator_program.h"
#include "process/procfs.h"

enum {
	/* The table takes 24 bytes an operation. Fewer traces call for less code. */
	OPS_FOR_ALL_SAMPLES = 1 << 21,
	OPS_FOR_SOME_SAMPLES = 1 << 18,

	/* In instructions, which take a quarter of a microsecond each. */
	MISS_BUDGET = 1024,
	FRAME_BUDGET = 384,
	SAVED_ALLOWANCE = 1 << 15,
	ALLOWANCE_PER_MS = 512, /* if all samples are traced */

	MAX_SWEPT_BYTES = 1 << 16,
	FRAMES_FOLLOWED = 3,
	LOAD_DELAY_MS = 50, /* loading takes about as long, which a shorter run would not repay */
	MIN_TRACES_TO_JUDGE = 32,
};

struct code_feed {
	const struct bpf_handles *sampler;
	uint32_t interval;
	uint64_t first_sample_ns;
	struct emulator_program *program; /* NULL until it is wanted */
	struct error load_error;	  /* empty unless it could not be loaded */
	struct op_table *table;
	struct trace_span *spans; /* growable array, by object index; all zeros if there is none */
	struct idmap published;	  /* the identities of the files that BPF has spans for */
	int64_t allowance;	  /* how many instructions may be translated now */
	uint64_t allowance_ms;	  /* when that was last raised */
	uint64_t instructions, blind_traces, traces_left_out;
};

static void load_program(struct code_feed *feed)
{
	uint32_t capacity = feed->interval == 1 ? OPS_FOR_ALL_SAMPLES : OPS_FOR_SOME_SAMPLES;

	if (feed->program || feed->load_error.message[0])
		return;
	if (emulator_program_load(feed->sampler, capacity, &feed->program, &feed->load_error) == 0)
		feed->table = emulator_program_table(feed->program);
}

struct code_feed *code_feed_new(const struct bpf_handles *sampler, uint32_t interval)
{
	struct code_feed *feed = NEW(struct code_feed);

	feed->sampler = sampler;
	feed->interval = interval;
	if (interval == 1)
		load_program(feed);
	return feed;
}

void code_feed_free(struct code_feed *feed)
{
	if (!feed)
		return;
	emulator_program_free(feed->program);
	arrfree(feed->spans);
	idmap_clear(&feed->published);
	free(feed);
}

static uint64_t code_end_offset(const struct object *object)
{
	struct code_segment segment = { 0 };
	uint64_t end = 0;

	while (object_code_segment(object, segment.addr + segment.size, &segment) && segment.size)
		end = MAX(end, segment.file_offset + segment.size);
	return end;
}

static struct trace_span span_of(struct code_feed *feed, const struct object *object)
{
	uint32_t index = object_info(object)->index;

	while (arrlenu(feed->spans) <= index)
		arrput(feed->spans, (struct trace_span){ 0 });
	if (!feed->spans[index].size)
		op_table_new_span(feed->table, code_end_offset(object), &feed->spans[index]);
	return feed->spans[index];
}

void code_feed_forget(struct code_feed *feed, const struct object *object)
{
	uint32_t index = object_info(object)->index;

	if (index < arrlenu(feed->spans))
		feed->spans[index] = (struct trace_span){ 0 };
}

struct traced_process {
	struct address_space *space;
	pid_t tid;
};

/* An instruction, and the segment around it, whose addresses are places. */
struct located_code {
	struct x86_code segment;
	struct trace_span span;
	uint32_t place;
	struct object *object;
	uint64_t object_addr, runtime_addr;
};

static bool locate(struct code_feed *feed, struct address_space *space, uint64_t runtime_addr,
		   struct located_code *out)
{
	const struct mapping *mapping = address_space_find(space, runtime_addr);
	struct code_segment segment;
	size_t size;

	if (!mapping || object_info(mapping->object)->kind != OBJECT_FILE ||
	    object_info(mapping->object)->is_32_bit)
		return false;

	uint64_t addr = mapping_object_address(mapping, runtime_addr);
	if (!object_code_segment(mapping->object, addr, &segment) || addr < segment.addr)
		return false;

	const uint8_t *bytes = object_bytes(mapping->object, segment.addr, &size);
	if (!bytes)
		return false;
	out->span = span_of(feed, mapping->object);
	out->segment = (struct x86_code){ .bytes = bytes,
					  .size = MIN(size, segment.size),
					  .addr = out->span.base + segment.file_offset };
	out->place = out->segment.addr + (addr - segment.addr);
	out->object = mapping->object;
	out->object_addr = addr;
	out->runtime_addr = runtime_addr;
	return out->span.size;
}

/* Our view of the mappings is wrong if their records were lost, and a wrong span would last. */
static bool is_what_bpf_saw(const struct located_code *code, const struct branch_part *trace)
{
	size_t skipped = trace->stop_addr % 8, offset = code->place - code->segment.addr;

	return offset < code->segment.size &&
	       !memcmp(code->segment.bytes + offset, (const uint8_t *)&trace->code_word + skipped,
		       MIN(8 - skipped, code->segment.size - offset));
}

static void publish_file(struct code_feed *feed, const struct located_code *code,
			 const struct branch_part *trace)
{
	if (!trace->file || idmap_get(&feed->published, trace->file) != NO_ID ||
	    !is_what_bpf_saw(code, trace))
		return;
	if (emulator_program_add_file(feed->program, trace->file, code->span))
		*idmap_slot(&feed->published, trace->file) = true;
	else
		feed->table->is_full = true;
}

static void spend(struct code_feed *feed, size_t instructions)
{
	feed->instructions += instructions;
	feed->allowance -= (int64_t)instructions;
}

/* Guesses at what will run must leave time and room for the code that is seen to run. */
static bool may_guess(const struct code_feed *feed)
{
	return feed->allowance > SAVED_ALLOWANCE / 2 &&
	       feed->table->count < feed->table->capacity / 2;
}

/* Where PLT stubs lead is known only to the process. A stale or unread pointer costs a guess. */
static void follow_pointers(struct code_feed *feed, struct traced_process process,
			    const struct located_code *origin)
{
	AUTO_ARRAY uint64_t *pointers = TAKE(feed->table->pointers);

	array_for_each(place, pointers) {
		uint64_t target, runtime_addr = origin->runtime_addr + (*place - origin->place);
		struct located_code code;

		if (!may_guess(feed) || procfs_read_memory(process.tid, runtime_addr, &target,
							   sizeof(target)) != sizeof(target))
			break;
		if (locate(feed, process.space, target, &code))
			spend(feed, op_table_explore(feed->table, &code.segment, code.place, 1));
	}
	arrclear(feed->table->pointers);
}

static void explore(struct code_feed *feed, struct traced_process process,
		    const struct located_code *code, size_t budget)
{
	struct symbol function;

	if (!op_table_lacks(feed->table, &code->segment, code->place))
		return;
	spend(feed, op_table_explore(feed->table, &code->segment, code->place, budget));
	if (may_guess(feed) && object_symbol(code->object, code->object_addr, &function) &&
	    function.size <= MAX_SWEPT_BYTES)
		spend(feed, op_table_sweep(feed->table, &code->segment,
					   code->place - (code->object_addr - function.start),
					   function.size));
	follow_pointers(feed, process, code);
}

/* However much code the target runs, translating it takes a bounded share of our time. */
static void raise_allowance(struct code_feed *feed, uint64_t time_ns)
{
	uint64_t now_ms = MAX(time_ns / NS_PER_MS, feed->allowance_ms);

	feed->allowance +=
		(int64_t)((now_ms - feed->allowance_ms) * ALLOWANCE_PER_MS / feed->interval);
	feed->allowance = MIN(feed->allowance, SAVED_ALLOWANCE);
	feed->allowance_ms = now_ms;
}

static void follow_miss(struct code_feed *feed, struct traced_process process,
			const struct branch_part *trace)
{
	struct located_code code;

	feed->traces_left_out += feed->table->is_full;
	if (!locate(feed, process.space, trace->stop_addr, &code))
		return;
	if (feed->allowance > -SAVED_ALLOWANCE)
		explore(feed, process, &code, MISS_BUDGET);
	publish_file(feed, &code, trace);
}

/* Later traces will start where samples fall, and return into the same callers. */
static void follow_stack(struct code_feed *feed, struct traced_process process,
			 const struct raw_sample *sample)
{
	struct located_code code;

	for (uint32_t i = 0; i < MIN(sample->user_depth, FRAMES_FOLLOWED) && feed->allowance > 0;
	     i++)
		if (locate(feed, process.space, sample->user_chain[i], &code))
			explore(feed, process, &code, FRAME_BUDGET);
}

void code_feed_take(struct code_feed *feed, struct address_space *space, const struct event *sample,
		    const struct branch_part *trace)
{
	struct traced_process process = { space, (pid_t)sample->task.tid };

	if (!feed->first_sample_ns)
		feed->first_sample_ns = sample->time_ns;
	if (trace && sample->time_ns > feed->first_sample_ns + LOAD_DELAY_MS * NS_PER_MS)
		load_program(feed);
	if (!feed->program)
		return;
	feed->blind_traces += trace && trace->end == TRACE_UNREADABLE && !trace->count;
	raise_allowance(feed, sample->time_ns);
	if (trace && trace->end == TRACE_NOT_DECODED)
		follow_miss(feed, process, trace);
	if (!feed->table->is_full)
		follow_stack(feed, process, &sample->sample);
}

void code_feed_describe(const struct code_feed *feed, struct capture_info *info)
{
	if (feed->load_error.message[0])
		arrput(info->notes,
		       xasprintf("No branches were traced: %s.", feed->load_error.message));
	if (!feed->program)
		return;

	AUTO_FREE char *amount = xasprintf("%" PRIu64 " instructions in %" PRIu32 " of %" PRIu32
					   " operations; %" PRIu64 " traces ended for want of room",
					   feed->instructions, feed->table->count,
					   feed->table->capacity, feed->traces_left_out);
	capture_info_add_fact(info, "translated code", amount);
	/* A recording that did not ask for branches is not troubled with this in every report. */
	if (feed->traces_left_out && feed->interval == 1)
		arrput(info->notes,
		       xasprintf("The branch emulator's table of code filled up; %" PRIu64
				 " traces then ended at code that was left out.",
				 feed->traces_left_out));
	if (feed->blind_traces >= MIN_TRACES_TO_JUDGE && !kh_size(&feed->published.table))
		arrput(info->notes,
		       xstrdup("No branches were traced: the emulator could not read this "
			       "kernel's list of mappings."));
}
