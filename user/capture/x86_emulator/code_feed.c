#include "capture/sampler/code_feed.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "capture/x86_emulator/code_library.h"
#include "process/procfs.h"

enum {
	/* The table takes 24 bytes an operation. Fewer traces call for less code. */
	MIN_OPS = 1 << 15,
	USUAL_OPS = 1 << 17, /* what the allowance below fills in a few seconds */
	MAX_OPS_FOR_SOME_SAMPLES = 1 << 18,
	MAX_OPS_FOR_ALL_SAMPLES = 1 << 21,
	CODE_BYTES_PER_OP = 8,
	LARGE_PROGRAM_BYTES = 4 << 20,

	/* In instructions, which take about a tenth of a microsecond each. */
	MISS_BUDGET = 1024,
	FRAME_BUDGET = 384,
	SAVED_ALLOWANCE = 1 << 15,
	ALLOWANCE_PER_MS = 512, /* if all samples are traced */

	MAX_SWEPT_BYTES = 1 << 16,
	FRAMES_FOLLOWED = 3,
	LOAD_DELAY_MS = 50, /* a shorter run would not repay the loading */
	MIN_TRACES_TO_JUDGE = 32,
};

struct code_feed {
	const struct bpf_handles *sampler;
	uint32_t interval;
	uint64_t first_sample_ns;
	uint64_t early_samples;	   /* before the emulator is loaded */
	uint64_t early_code_bytes; /* a sum, over those, of the size of the sampled file's code */
	struct code_library *library; /* NULL until it is wanted */
	struct error load_error;      /* empty unless it could not be loaded */
	struct op_table *table;	      /* the library's */
	bool has_found_file;	      /* BPF has told us of one */
	int64_t allowance;	      /* how many instructions may be translated now */
	uint64_t allowance_ms;	      /* when that was last raised */
	uint64_t instructions, blind_traces, traces_left_out;
};

/* A large program may still be in its dynamic linker, so its samples are no guide. */
static bool maps_large_program(struct address_space *space)
{
	for (const struct mapping *mapping = address_space_first_ending_after(space, 0); mapping;
	     mapping = address_space_first_ending_after(space, mapping->end)) {
		if (object_info(mapping->object)->kind == OBJECT_FILE &&
		    mapping->end - mapping->start > LARGE_PROGRAM_BYTES)
			return true;
	}
	return false;
}

/* Room to spare costs less than loading twice, but a small program cannot fill even the usual. */
static uint32_t first_capacity(const struct code_feed *feed, struct address_space *space)
{
	uint64_t code_bytes = feed->early_code_bytes / MAX(feed->early_samples, 1);
	uint32_t capacity = MIN_OPS;

	if (maps_large_program(space))
		return MAX_OPS_FOR_SOME_SAMPLES;
	while (capacity < MIN(USUAL_OPS, code_bytes / CODE_BYTES_PER_OP))
		capacity *= 2;
	return capacity;
}

static void load_program(struct code_feed *feed, uint32_t capacity)
{
	uint32_t most = feed->interval == 1 ? MAX_OPS_FOR_ALL_SAMPLES : MAX_OPS_FOR_SOME_SAMPLES;

	if (code_library_open(feed->sampler, capacity, most, &feed->library, &feed->load_error) ==
	    0)
		feed->table = code_library_table(feed->library);
}

struct bpf_image code_feed_emulator_image(void)
{
	return emulator_program_image();
}

struct code_feed *code_feed_new(const struct bpf_handles *sampler, uint32_t interval)
{
	struct code_feed *feed = NEW(struct code_feed);

	feed->sampler = sampler;
	feed->interval = interval;
	if (interval == 1)
		load_program(feed, USUAL_OPS);
	return feed;
}

void code_feed_free(struct code_feed *feed)
{
	if (!feed)
		return;
	code_library_free(feed->library);
	free(feed);
}

void code_feed_forget(struct code_feed *feed, const struct object *object)
{
	if (feed->library)
		code_library_forget(feed->library, object);
}

/* NULL unless the address is in code that could be translated. */
static const struct mapping *find_code(struct address_space *space, uint64_t runtime_addr)
{
	const struct mapping *mapping = address_space_find(space, runtime_addr);
	const struct object_info *info = mapping ? object_info(mapping->object) : NULL;

	return info && info->kind == OBJECT_FILE && !info->is_32_bit ? mapping : NULL;
}

/* Notes how much code is in use, for the size of the first table, and loads when it is time. */
static void await_need(struct code_feed *feed, struct address_space *space,
		       const struct event *event, bool is_traced)
{
	const struct raw_sample *sample = &event->sample;
	const struct mapping *mapping =
		sample->user_depth ? find_code(space, sample->user_chain[0]) : NULL;

	if (mapping) {
		feed->early_samples++;
		feed->early_code_bytes += code_extent_of(mapping->object);
	}
	if (!feed->first_sample_ns)
		feed->first_sample_ns = event->time_ns;
	if (is_traced && event->time_ns > feed->first_sample_ns + LOAD_DELAY_MS * NS_PER_MS)
		load_program(feed, first_capacity(feed, space));
}

struct traced_process {
	struct address_space *space;
	pid_t tid;
};

/* An instruction, and the segment around it, whose addresses are places. */
struct located_code {
	struct x86_code segment; /* without its bytes until read_segment() */
	uint32_t place;
	struct object *object;
	uint64_t object_addr, runtime_addr;
};

static bool locate(struct code_feed *feed, struct address_space *space, uint64_t runtime_addr,
		   struct located_code *out)
{
	const struct mapping *mapping = find_code(space, runtime_addr);
	struct code_segment segment;

	if (!mapping)
		return false;

	uint64_t addr = mapping_object_address(mapping, runtime_addr);
	if (!object_code_segment(mapping->object, addr, &segment) || addr < segment.addr)
		return false;

	struct trace_span span = code_library_span(feed->library, mapping->object);
	*out = (struct located_code){
		.segment = { .size = segment.size, .addr = span.base + segment.file_offset },
		.place = span.base + segment.file_offset + (addr - segment.addr),
		.object = mapping->object,
		.object_addr = addr,
		.runtime_addr = runtime_addr,
	};
	return span.size;
}

/* This checks that the file is unchanged, by a system call, so it is not for every sample. */
static bool read_segment(struct located_code *code)
{
	uint64_t start = code->object_addr - (code->place - code->segment.addr);
	size_t size;

	code->segment.bytes = object_bytes(code->object, start, &size);
	if (code->segment.bytes)
		code->segment.size = MIN(code->segment.size, size);
	return code->segment.bytes;
}

static bool awaits_translation(const struct code_feed *feed, struct located_code *code)
{
	return !op_table_has(feed->table, code->place) && read_segment(code);
}

/* Our view of the mappings is wrong if their records were lost, and a wrong span would last. */
static bool is_what_bpf_saw(const struct located_code *code, const struct branch_part *trace)
{
	size_t skipped = trace->stop_addr % 8, offset = code->place - code->segment.addr;

	return offset < code->segment.size &&
	       !memcmp(code->segment.bytes + offset, (const uint8_t *)&trace->code_word + skipped,
		       MIN(8 - skipped, code->segment.size - offset));
}

static void publish_file(struct code_feed *feed, struct located_code *code,
			 const struct branch_part *trace)
{
	if (!trace->file || code_library_has_published(feed->library, trace->file) ||
	    !read_segment(code) || !is_what_bpf_saw(code, trace))
		return;
	feed->has_found_file = true;
	code_library_publish(feed->library, code->object, trace->file);
}

static void spend(struct code_feed *feed, const struct located_code *code, size_t instructions)
{
	feed->instructions += instructions;
	feed->allowance -= (int64_t)instructions;
	code_library_charge(feed->library, code->object);
}

/* Guesses at what will run must leave time and room for the code that is seen to run. */
static bool may_guess(const struct code_feed *feed)
{
	return feed->allowance > SAVED_ALLOWANCE / 2 &&
	       code_library_has_room_to_spare(feed->library);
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
		if (locate(feed, process.space, target, &code) && awaits_translation(feed, &code))
			spend(feed, &code,
			      op_table_explore(feed->table, &code.segment, code.place, 1));
	}
	arrclear(feed->table->pointers);
}

static void explore(struct code_feed *feed, struct traced_process process,
		    struct located_code *code, size_t budget)
{
	struct symbol function;

	if (!awaits_translation(feed, code))
		return;
	spend(feed, code, op_table_explore(feed->table, &code->segment, code->place, budget));
	if (may_guess(feed) && object_symbol(code->object, code->object_addr, &function) &&
	    function.size <= MAX_SWEPT_BYTES)
		spend(feed, code,
		      op_table_sweep(feed->table, &code->segment,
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

	if (!feed->library && !feed->load_error.message[0])
		await_need(feed, space, sample, trace);
	if (!feed->library)
		return;
	feed->blind_traces += trace && trace->end == TRACE_UNREADABLE && !trace->count;
	raise_allowance(feed, sample->time_ns);
	code_library_make_room(feed->library, feed->allowance_ms);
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
	if (!feed->library)
		return;

	AUTO_FREE char *amount = xasprintf("%" PRIu64 " instructions in %" PRIu32 " of %" PRIu32
					   " operations; %" PRIu64 " traces ended for want of room",
					   feed->instructions, feed->table->count,
					   feed->table->memory.capacity, feed->traces_left_out);
	capture_info_add_fact(info, "translated code", amount);
	/* A recording that did not ask for branches is not troubled with this in every report. */
	if (feed->traces_left_out && feed->interval == 1)
		arrput(info->notes,
		       xasprintf("The branch emulator's table of code filled up; %" PRIu64
				 " traces then ended at code that was left out.",
				 feed->traces_left_out));
	if (feed->blind_traces >= MIN_TRACES_TO_JUDGE && !feed->has_found_file)
		arrput(info->notes,
		       xstrdup("No branches were traced: the emulator could not read this "
			       "kernel's list of mappings."));
}
