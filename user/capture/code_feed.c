#include "capture/code_feed.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/idmap.h"
#include "capture/op_table.h"

/* A trace returns into its callers, so they are translated along with the code that it missed. */
enum {
	MISS_BUDGET = 512,
	CALLER_BUDGET = 128,
	CALLER_COUNT = 4,
	MIN_TRACES_TO_JUDGE = 32,
};

struct code_feed {
	int spans_fd;
	struct op_table table;
	struct trace_span *spans; /* growable array, by object index; all zeros if there is none */
	struct idmap published;	  /* the identities of the files that BPF has spans for */
	uint64_t instructions, traces, blind_traces, traces_left_out;
};

static void *map_array(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static size_t ops_bytes(const struct op_table *table)
{
	return table->capacity * sizeof(*table->ops);
}

static size_t slots_bytes(const struct op_table *table)
{
	return table->capacity * sizeof(*table->slots) * TRACE_SLOTS_PER_OP;
}

int code_feed_open(const struct bpf_handles *handles, struct code_feed **out, struct error *err)
{
	struct code_feed *feed = *out = NEW(struct code_feed);
	struct op_table *table = &feed->table;

	feed->spans_fd = handles->code_spans;
	table->capacity = handles->op_capacity;
	table->ops = map_array(handles->code_ops, ops_bytes(table));
	table->slots = map_array(handles->code_slots, slots_bytes(table));
	if (!table->ops || !table->slots)
		return error_from_errno(err, "cannot map the branch emulator's table");
	return 0;
}

void code_feed_free(struct code_feed *feed)
{
	if (!feed)
		return;
	if (feed->table.ops)
		munmap(feed->table.ops, ops_bytes(&feed->table));
	if (feed->table.slots)
		munmap(feed->table.slots, slots_bytes(&feed->table));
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
		op_table_new_span(&feed->table, code_end_offset(object), &feed->spans[index]);
	return feed->spans[index];
}

/* An instruction, and the segment around it, whose addresses are places. */
struct located_code {
	struct x86_code segment;
	struct trace_span span;
	uint32_t place;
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
	if (idmap_get(&feed->published, trace->file) != NO_ID || !is_what_bpf_saw(code, trace))
		return;
	if (bpf_map_update_elem(feed->spans_fd, &trace->file, &code->span, BPF_ANY) == 0)
		*idmap_slot(&feed->published, trace->file) = true;
	else
		feed->table.is_full = true;
}

static void explore(struct code_feed *feed, const struct located_code *code, size_t budget)
{
	feed->instructions += op_table_explore(&feed->table, &code->segment, code->place, budget);
}

void code_feed_take(struct code_feed *feed, struct address_space *space,
		    const struct raw_sample *sample, const struct branch_part *trace)
{
	struct located_code code;

	feed->traces++;
	feed->blind_traces += trace->end == TRACE_UNREADABLE && !trace->count;
	if (trace->end != TRACE_NOT_DECODED)
		return;
	feed->traces_left_out += feed->table.is_full;
	if (locate(feed, space, trace->stop_addr, &code)) {
		explore(feed, &code, MISS_BUDGET);
		publish_file(feed, &code, trace);
	}
	for (uint32_t i = 1; i < sample->user_depth && i <= CALLER_COUNT; i++)
		if (locate(feed, space, sample->user_chain[i], &code))
			explore(feed, &code, CALLER_BUDGET);
}

void code_feed_describe(const struct code_feed *feed, struct capture_info *info)
{
	AUTO_FREE char *amount =
		xasprintf("%" PRIu64 " instructions, in %" PRIu32 " of %" PRIu32 " operations",
			  feed->instructions, feed->table.count, feed->table.capacity);

	capture_info_add_fact(info, "translated code", amount);
	if (feed->traces_left_out)
		arrput(info->notes,
		       xasprintf("The branch emulator's table of code filled up; %" PRIu64
				 " traces then ended at code that was left out.",
				 feed->traces_left_out));
	if (feed->traces >= MIN_TRACES_TO_JUDGE && feed->blind_traces == feed->traces)
		arrput(info->notes,
		       xstrdup("No branches were traced: the emulator could not read this "
			       "kernel's list of mappings."));
}
