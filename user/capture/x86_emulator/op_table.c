#include "capture/x86_emulator/op_table.h"

#include "base/array.h"
#include "bpf/abi.h"
#include "capture/x86_emulator/translate.h"

enum {
	MAX_RUN_INSTRUCTIONS = 256,
	MAX_FUNCTION_INSTRUCTIONS = 1 << 14,
	NEAR_BYTES = 1 << 16,
};

struct page_marks {
	uint8_t bits[PAGE_BYTES / 8];
};

/* Places that are waiting to be translated, in growable arrays. */
struct frontier {
	uint64_t *near;	     /* likely to be in the same function */
	uint64_t *functions; /* oldest first */
};

void op_table_clear(struct op_table *table)
{
	idmap_clear(&table->page_numbers);
	arrfree(table->pages);
	arrfree(table->pointers);
}

bool op_table_new_span(struct op_table *table, uint64_t size, struct trace_span *out)
{
	if (size > ((UINT32_MAX - table->used_places) & -PAGE_BYTES)) {
		table->is_full = true;
		return false;
	}
	size = roundup(size, PAGE_BYTES);
	*out = (struct trace_span){ .base = table->used_places, .size = size };
	table->used_places += size;
	return true;
}

/* Valid until the next call. */
static struct page_marks *marks_of(struct op_table *table, uint32_t place)
{
	uint32_t *number = idmap_slot(&table->page_numbers, place / PAGE_BYTES);

	if (*number == NO_ID) {
		*number = arrlenu(table->pages);
		arrput(table->pages, (struct page_marks){ 0 });
	}
	return &table->pages[*number];
}

static bool is_marked(const struct page_marks *marks, uint32_t place)
{
	return marks->bits[place % PAGE_BYTES / 8] >> place % 8 & 1;
}

static uint32_t *slot_at(const struct op_table *table, uint32_t hash)
{
	return &table->slots[hash & (table->capacity * TRACE_SLOTS_PER_OP - 1)];
}

static void add_to_index(struct op_table *table, uint32_t position)
{
	uint32_t hash = trace_place_hash(table->ops[position].place);

	for (uint32_t probe = 0; probe < TRACE_MAX_PROBES; probe++) {
		uint32_t *slot = slot_at(table, hash + probe);

		if (!*slot) {
			__atomic_store_n(slot, trace_slot(hash, position), __ATOMIC_RELEASE);
			return;
		}
	}
}

static bool has_room_for_instruction(struct op_table *table)
{
	bool has_room = table->capacity - table->count > MAX_OPS_PER_INSTRUCTION;

	table->is_full |= !has_room;
	return has_room;
}

/* A conditional branch that leads far away leads to code that the compiler set aside as cold. */
static void add_target(struct frontier *frontier, const struct x86_instruction *instruction)
{
	bool is_near = instruction->target - instruction->addr + NEAR_BYTES < 2 * NEAR_BYTES;

	if (is_near && instruction->flow != FLOW_CALL)
		arrput(frontier->near, instruction->target);
	else if (instruction->flow != FLOW_CONDITIONAL)
		arrput(frontier->functions, instruction->target);
}

static bool is_through_fixed_pointer(const struct x86_instruction *instruction)
{
	return (instruction->flow == FLOW_INDIRECT_JUMP ||
		instruction->flow == FLOW_INDIRECT_CALL) &&
	       instruction->decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE;
}

/* Appends one instruction's operations, and queues where it leads. Returns its length, or 0. */
static uint32_t translate_at(struct op_table *table, const struct x86_code *code, uint32_t place,
			     struct frontier *frontier)
{
	struct x86_instruction instruction;

	if (!x86_decode(code, place, &instruction)) {
		table->ops[table->count++] = (struct trace_op){ .place = place,
								.code = OP_STOP,
								.aux = TRACE_UNMODELLED };
		return 0;
	}
	table->count += translate_instruction(&instruction, &table->ops[table->count]);
	if (instruction.target)
		add_target(frontier, &instruction);
	else if (is_through_fixed_pointer(&instruction))
		arrput(table->pointers,
		       place + instruction.length + instruction.decoded.raw.disp.value);
	switch (instruction.flow) {
	case FLOW_INDIRECT_JUMP: /* the cases of a jump table tend to follow it */
		arrput(frontier->near, place + instruction.length);
		return 0;
	case FLOW_JUMP:
	case FLOW_RETURN:
	case FLOW_STOP:
		return 0;
	default:
		return instruction.length;
	}
}

bool op_table_lacks(struct op_table *table, const struct x86_code *code, uint64_t place)
{
	return place - code->addr < code->size && !is_marked(marks_of(table, place), place);
}

/*
 * Translates straight-line code, as far as a jump or as code that is there already. It jumps to the
 * next page too, which makes the interpreter check that the same mapping goes on there.
 */
static size_t translate_run(struct op_table *table, const struct x86_code *code, uint32_t place,
			    struct frontier *frontier)
{
	struct page_marks *marks = marks_of(table, place);
	uint32_t positions[MAX_RUN_INSTRUCTIONS], length = 0, page = place / PAGE_BYTES;
	size_t count = 0;

	while (count < MAX_RUN_INSTRUCTIONS && place / PAGE_BYTES == page &&
	       !is_marked(marks, place) && has_room_for_instruction(table)) {
		__builtin_prefetch(slot_at(table, trace_place_hash(place)));
		marks->bits[place % PAGE_BYTES / 8] |= 1 << place % 8;
		positions[count++] = table->count;
		length = translate_at(table, code, place, frontier);
		if (!length)
			break;
		place += length;
	}
	if (length) {
		table->ops[table->count++] = translate_continuation(place);
		arrput(frontier->near, place);
	}
	/* Only now that the run is whole, since BPF may enter it at once. */
	for (size_t i = 0; i < count; i++)
		add_to_index(table, positions[i]);
	return count;
}

/* A function is finished once begun: each branch that leads out of translated code loses traces. */
static size_t translate_function(struct op_table *table, const struct x86_code *code,
				 uint64_t place, struct frontier *frontier)
{
	size_t count = 0;

	table->count = MAX(table->count, TRACE_FIRST_POSITION);
	arrclear(frontier->near);
	arrput(frontier->near, place);
	for (size_t i = 0; i < arrlenu(frontier->near) && count < MAX_FUNCTION_INSTRUCTIONS; i++)
		if (op_table_lacks(table, code, frontier->near[i]))
			count += translate_run(table, code, frontier->near[i], frontier);
	return count;
}

static size_t translate_callees(struct op_table *table, const struct x86_code *code,
				struct frontier *frontier, size_t budget)
{
	size_t count = 0;

	for (size_t i = 0; i < arrlenu(frontier->functions) && count < budget; i++)
		count += translate_function(table, code, frontier->functions[i], frontier);
	arrfree(frontier->near);
	arrfree(frontier->functions);
	return count;
}

size_t op_table_explore(struct op_table *table, const struct x86_code *code, uint32_t place,
			size_t budget)
{
	struct frontier frontier = { 0 };

	arrput(frontier.functions, place);
	return translate_callees(table, code, &frontier, budget);
}

size_t op_table_sweep(struct op_table *table, const struct x86_code *code, uint64_t start,
		      uint64_t size)
{
	struct frontier frontier = { 0 };
	struct x86_instruction instruction;
	size_t count = 0;

	for (uint64_t place = start; place - start < size && place - code->addr < code->size &&
				     x86_decode_flow(code, place, &instruction);
	     place += instruction.length)
		count += translate_function(table, code, place, &frontier);
	return count + translate_callees(table, code, &frontier, count);
}
