#include "capture/sampler/bpf_rings.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/array.h"

/* The parts of a stack whose sample is still to come. */
struct pending_stack {
	uint64_t time_ns;
	uint8_t *parts; /* growable array of each struct stack_part, and its bytes, in turn */
	size_t extent;
};

struct ring_reader {
	struct ring_buffer *buffer;
	struct drain *drain;
	size_t ring_bytes, bytes_read; /* the latter in this pass */
	enum record_tag sample_tag;
	struct pending_stack *stacks; /* by CPU */
};

struct bpf_rings {
	struct ring_reader samples, waits;
	struct lane *lanes;
	uint32_t lane_count;
};

static void stack_clear(struct pending_stack *stack)
{
	arrclear(stack->parts);
	stack->extent = 0;
}

/* Emptied if it was left by a sample that found the ring full. */
static struct pending_stack *stack_for(struct ring_reader *reader, uint32_t cpu, uint64_t time_ns)
{
	while (arrlenu(reader->stacks) <= cpu)
		arrput(reader->stacks, (struct pending_stack){ 0 });

	struct pending_stack *stack = &reader->stacks[cpu];
	if (stack->time_ns != time_ns)
		stack_clear(stack);
	stack->time_ns = time_ns;
	return stack;
}

static void take_part(struct ring_reader *reader, const struct stack_part *part)
{
	struct pending_stack *stack = stack_for(reader, part->cpu, part->time_ns);
	size_t size = sizeof(*part) + part->size;

	/* A coarse clock can give a sample the time of one that was lost. */
	if (part->offset < stack->extent)
		stack_clear(stack);
	memcpy(arraddnptr(stack->parts, roundup(size, sizeof(uint64_t))), part, size);
	stack->extent = part->offset + part->size;
}

static void lay_out_parts(const struct pending_stack *stack, uint8_t *bytes)
{
	for (size_t at = 0; at < arrlenu(stack->parts);) {
		const struct stack_part *part = (const void *)&stack->parts[at];

		memcpy(bytes + part->offset, part + 1, part->size);
		at += roundup(sizeof(*part) + part->size, sizeof(uint64_t));
	}
}

static const __u64 *parts_of(const struct sample_record *record)
{
	return (const __u64 *)(record + 1) + record->kernel_depth + record->user_depth;
}

static void take_sample(struct ring_reader *reader, const struct sample_record *record, size_t size)
{
	struct pending_stack *stack = stack_for(reader, record->cpu, record->time_ns);

	/* A gap of megabytes takes neither time nor memory, as nothing writes to its zeros. */
	struct sample_record *copy = memcpy(xcalloc(1, size + stack->extent), record, size);
	struct order_item item = { record->time_ns, copy, reader->sample_tag };

	if (record->parts & PART_HANDOVER)
		((struct handover *)parts_of(copy))->stack_size = stack->extent;
	lay_out_parts(stack, (uint8_t *)copy + size);
	drain_add(reader->drain, &item, size + arrlenu(stack->parts));
	stack_clear(stack);
}

static int take_record(void *context, void *record, size_t size)
{
	struct ring_reader *reader = context;
	enum record_type type = *(const __u8 *)record;

	if (type == RECORD_TYPE_SAMPLE) {
		take_sample(reader, record, size);
	} else if (type == RECORD_TYPE_STACK_PART) {
		take_part(reader, record);
	} else if (type == RECORD_TYPE_WAIT) {
		struct order_item item = { ((const struct wait_record *)record)->time_ns,
					   memory_copy(record, size), TAG_WAIT_SUM };

		drain_add(reader->drain, &item, size);
	}

	/* libbpf would read on for as long as records come. By now it has all that were there at
	 * first. */
	reader->bytes_read += size;
	return reader->bytes_read < reader->ring_bytes ? 0 : -EAGAIN;
}

static bool ring_reader_open(struct ring_reader *reader, int fd, size_t ring_bytes,
			     enum record_tag tag, struct drain *drain)
{
	*reader =
		(struct ring_reader){ .drain = drain, .ring_bytes = ring_bytes, .sample_tag = tag };
	reader->buffer = ring_buffer__new(fd, take_record, reader, NULL);
	if (reader->buffer)
		drain_watch(drain, fd);
	return reader->buffer;
}

int bpf_rings_open(const struct bpf_handles *handles, struct drain *drain, struct bpf_rings **out,
		   struct error *err)
{
	struct bpf_rings *rings = *out = NEW(struct bpf_rings);
	struct lane *lanes = mmap(NULL, handles->cpu_count * sizeof(*lanes), PROT_READ | PROT_WRITE,
				  MAP_SHARED, handles->lanes, 0);

	if (lanes != MAP_FAILED)
		*rings = (struct bpf_rings){ .lanes = lanes, .lane_count = handles->cpu_count };
	if (!rings->lanes ||
	    !ring_reader_open(&rings->samples, handles->sample_ring, handles->ring_bytes,
			      TAG_SAMPLE, drain) ||
	    !ring_reader_open(&rings->waits, handles->wait_ring, handles->ring_bytes,
			      TAG_WAIT_STACK, drain))
		return error_from_errno(err, "cannot map the BPF ring buffers");
	return 0;
}

static void ring_reader_clear(struct ring_reader *reader)
{
	ring_buffer__free(reader->buffer);
	array_for_each(stack, reader->stacks)
		arrfree(stack->parts);
	arrfree(reader->stacks);
}

void bpf_rings_free(struct bpf_rings *rings)
{
	if (!rings)
		return;
	if (rings->lanes)
		munmap(rings->lanes, rings->lane_count * sizeof(*rings->lanes));
	ring_reader_clear(&rings->samples);
	ring_reader_clear(&rings->waits);
	free(rings);
}

static void read_lane(struct lane *lane, struct drain *drain)
{
	uint64_t head = __atomic_load_n(&lane->head, __ATOMIC_ACQUIRE), tail = lane->tail;

	while (tail < head) {
		const struct sample_record *record = (const void *)&lane->bytes[tail % LANE_BYTES];
		struct order_item item = { record->time_ns, memory_copy(record, record->size),
					   TAG_SAMPLE };

		drain_add(drain, &item, record->size);
		tail = lane_advance(tail, record->size);
	}
	__atomic_store_n(&lane->tail, tail, __ATOMIC_RELEASE);
}

void bpf_rings_read(struct bpf_rings *rings)
{
	for (uint32_t cpu = 0; cpu < rings->lane_count; cpu++)
		read_lane(&rings->lanes[cpu], rings->samples.drain);
	rings->samples.bytes_read = rings->waits.bytes_read = 0;
	ring_buffer__consume(rings->samples.buffer);
	ring_buffer__consume(rings->waits.buffer);
}

static struct event bpf_sample_event(const struct sample_record *record, const __u64 *chains)
{
	return (struct event){
		.kind = EVENT_SAMPLE,
		.time_ns = record->time_ns,
		.task = { (pid_t)record->pid, (pid_t)record->tid },
		.sample = {
			.period = record->period,
			.count = 1,
			.cpu = record->cpu,
			.event = record->event,
			.unwound_in_kernel = !(record->parts & PART_HANDOVER),
			.kernel_chain = (const uint64_t *)chains,
			.user_chain = (const uint64_t *)chains + record->kernel_depth,
			.kernel_depth = record->kernel_depth,
			.user_depth = record->user_depth,
			.end = record->end,
		},
	};
}

static struct stack_copy bpf_sample_copy(const struct handover *handover, const uint8_t *stack)
{
	return (struct stack_copy){
		.state = handover->cursor.state,
		.known_regs = handover->cursor.known_regs,
		.ip_is_return = handover->cursor.ip_is_return,
		.is_32_bit = handover->cursor.word_size == sizeof(uint32_t),
		.addr = handover->stack_addr,
		.bytes = stack,
		.size = handover->stack_size,
	};
}

/* Steps over the part, if the record has it. */
static const void *next_part(const struct sample_record *record, const uint8_t **at,
			     enum sample_part part, size_t size)
{
	if (!(record->parts & part))
		return NULL;
	*at += size;
	return *at - size;
}

static void decode_branches(const struct branch_part *part, struct raw_sample *sample)
{
	sample->branches = (const struct raw_branch *)part->records;
	sample->branch_count = part->count;
	sample->trace_end = part->end;
	if (part->end != TRACE_NONE && part->count)
		sample->trace_tail = part->stop_addr - part->records[0].to;
}

void bpf_sample_decode(const struct sample_record *record, struct bpf_sample *out)
{
	const uint8_t *at = (const uint8_t *)parts_of(record);
	const struct handover *handover = next_part(record, &at, PART_HANDOVER, sizeof(*handover));

	out->event = bpf_sample_event(record, (const __u64 *)(record + 1));
	out->event.sample.state = next_part(record, &at, PART_STATE, sizeof(struct cpu_state));

	const uint64_t *precise_ip = next_part(record, &at, PART_PRECISE_IP, sizeof(*precise_ip));
	out->event.sample.precise_ip = precise_ip ? *precise_ip : 0;
	out->branches =
		next_part(record, &at, PART_BRANCHES, offsetof(struct branch_part, records));
	if (out->branches) {
		decode_branches(out->branches, &out->event.sample);
		at += out->branches->count * sizeof(struct branch_entry);
	}
	if (handover) {
		out->copy = bpf_sample_copy(handover, at);
		out->event.sample.copy = &out->copy;
	}
}
