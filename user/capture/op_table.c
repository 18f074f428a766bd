#include "capture/op_table.h"

#include "base/array.h"
#include "bpf/trace_end.h"
#include "capture/translate.h"

enum {
	MAX_RUN_INSTRUCTIONS = 256
};

bool op_table_new_span(struct op_table *table, uint64_t size, struct trace_span *out)
{
	if (size > UINT32_MAX - table->used_places) {
		table->is_full = true;
		return false;
	}
	*out = (struct trace_span){ .base = table->used_places, .size = size };
	table->used_places += size;
	return true;
}

/* The slot that holds `place`, or else is free for it; NULL if BPF would not look so far. */
static uint32_t *slot_for(const struct op_table *table, uint32_t place)
{
	uint32_t hash = trace_place_hash(place), mask = table->capacity * TRACE_SLOTS_PER_OP - 1;

	for (uint32_t probe = 0; probe < TRACE_MAX_PROBES; probe++) {
		uint32_t *slot = &table->slots[(hash + probe) & mask];
		uint32_t position = *slot & TRACE_POSITION_MASK;

		if (!*slot ||
		    (*slot == trace_slot(hash, position) && table->ops[position].place == place))
			return slot;
	}
	return NULL;
}

uint32_t op_table_find(const struct op_table *table, uint32_t place)
{
	const uint32_t *slot = slot_for(table, place);

	return slot ? *slot & TRACE_POSITION_MASK : 0;
}

/* A run is indexed only once it is whole, since BPF may enter it at once. */
static void index_run(struct op_table *table, const uint32_t *positions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t place = table->ops[positions[i]].place;
		uint32_t *slot = slot_for(table, place);

		if (slot)
			__atomic_store_n(slot, trace_slot(trace_place_hash(place), positions[i]),
					 __ATOMIC_RELEASE);
		else
			table->is_full = true;
	}
}

static bool has_room_for_instruction(struct op_table *table)
{
	bool has_room = table->capacity - table->count > MAX_OPS_PER_INSTRUCTION;

	table->is_full |= !has_room;
	return has_room;
}

/* Appends one instruction's operations, and queues where it leads. Returns its length, or 0. */
static uint32_t translate_at(struct op_table *table, const struct x86_code *code, uint32_t place,
			     uint64_t **queue)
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
		arrput(*queue, instruction.target);
	switch (instruction.flow) {
	case FLOW_INDIRECT_JUMP: /* the cases of a jump table tend to follow it */
		arrput(*queue, place + instruction.length);
		return 0;
	case FLOW_JUMP:
	case FLOW_RETURN:
	case FLOW_STOP:
		return 0;
	default:
		return instruction.length;
	}
}

static bool needs_translation(const struct op_table *table, const struct x86_code *code,
			      uint64_t place)
{
	return place - code->addr < code->size && !op_table_find(table, place);
}

/* Translates straight-line code, as far as a jump or as code that is there already. */
static size_t translate_run(struct op_table *table, const struct x86_code *code, uint32_t place,
			    uint64_t **queue)
{
	uint32_t positions[MAX_RUN_INSTRUCTIONS], length = 0;
	size_t count = 0;

	while (count < MAX_RUN_INSTRUCTIONS && needs_translation(table, code, place) &&
	       has_room_for_instruction(table)) {
		positions[count++] = table->count;
		length = translate_at(table, code, place, queue);
		if (!length)
			break;
		place += length;
	}
	if (length) {
		table->ops[table->count++] = translate_continuation(place);
		arrput(*queue, place);
	}
	index_run(table, positions, count);
	return count;
}

size_t op_table_explore(struct op_table *table, const struct x86_code *code, uint32_t place,
			size_t budget)
{
	AUTO_ARRAY uint64_t *queue = NULL;
	size_t translated = 0;

	table->count = MAX(table->count, TRACE_FIRST_POSITION);
	arrput(queue, place);
	for (size_t i = 0; i < arrlenu(queue) && translated < budget; i++)
		if (needs_translation(table, code, queue[i]))
			translated += translate_run(table, code, queue[i], &queue);
	return translated;
}
