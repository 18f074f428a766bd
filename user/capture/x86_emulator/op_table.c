#include "capture/x86_emulator/op_table.h"

#include "base/array.h"
#include "bpf/abi.h"

enum {
	MAX_RUN_INSTRUCTIONS = 256,
	MAX_FUNCTION_INSTRUCTIONS = 1 << 14,
	NEAR_BYTES = 1 << 16,
};

struct page_marks {
	uint8_t bits[PAGE_BYTES / 8];
};

/* Where one exploration began in the table, and the places that await it, in growable arrays. */
struct frontier {
	uint32_t first_new_op;
	uint64_t *near;	     /* likely to be in the same function */
	uint64_t *functions; /* oldest first */
};

void op_table_empty(struct op_table *table)
{
	idmap_clear(&table->page_numbers);
	arrfree(table->pages);
	arrfree(table->pointers);
	*table = (struct op_table){ .translator = table->translator };
}

void op_table_clear(struct op_table *table)
{
	op_table_empty(table);
	translator_clear(&table->translator);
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
	return &table->memory.slots[hash & (table->memory.capacity * TRACE_SLOTS_PER_OP - 1)];
}

static void add_to_index(struct op_table *table, uint32_t position)
{
	uint32_t hash = trace_place_hash(table->memory.ops[position].place);

	for (uint32_t probe = 0; probe < TRACE_MAX_PROBES; probe++) {
		uint32_t *slot = slot_at(table, hash + probe);

		if (!*slot) {
			__atomic_store_n(slot, trace_slot(hash, position), __ATOMIC_RELEASE);
			return;
		}
	}
}

uint32_t op_table_find(const struct op_table *table, uint32_t place)
{
	uint32_t hash = trace_place_hash(place);

	for (uint32_t probe = 0; probe < TRACE_MAX_PROBES; probe++) {
		uint32_t slot = *slot_at(table, hash + probe),
			 position = slot & TRACE_POSITION_MASK;

		if (!slot || (slot == trace_slot(hash, position) &&
			      table->memory.ops[position].place == place))
			return position;
	}
	return 0;
}

void op_table_move(struct op_table *table, struct op_memory memory)
{
	struct op_memory old = table->memory;

	table->memory = memory;
	table->is_full = false;
	if (table->count)
		memcpy(memory.ops, old.ops, table->count * sizeof(*old.ops));
	for (size_t i = 0; i < (size_t)old.capacity * TRACE_SLOTS_PER_OP; i++)
		if (old.slots[i])
			add_to_index(table, old.slots[i] & TRACE_POSITION_MASK);
}

static bool has_room_for_instruction(struct op_table *table)
{
	bool has_room = table->memory.capacity - table->count > MAX_OPS_PER_INSTRUCTION;

	table->is_full |= !has_room;
	return has_room;
}

/* A conditional branch that leads far away leads to code that the compiler set aside as cold. */
static void add_target(struct frontier *frontier, uint32_t place, struct translated instruction)
{
	bool is_near = instruction.target - place + NEAR_BYTES < 2 * NEAR_BYTES;

	if (is_near && instruction.flow != FLOW_CALL)
		arrput(frontier->near, instruction.target);
	else if (instruction.flow != FLOW_CONDITIONAL)
		arrput(frontier->functions, instruction.target);
}

/* Appends one instruction's operations, and queues where it leads. Returns its length, or 0. */
static uint32_t translate_at(struct op_table *table, const struct x86_code *code, uint32_t place,
			     struct frontier *frontier)
{
	struct translated instruction =
		translator_run(&table->translator, code, place, &table->memory.ops[table->count]);

	table->count += instruction.op_count;
	if (instruction.lead == LEAD_CODE)
		add_target(frontier, place, instruction);
	else if (instruction.lead == LEAD_POINTER)
		arrput(table->pointers, instruction.target);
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

bool op_table_has(const struct op_table *table, uint32_t place)
{
	uint32_t number = idmap_get(&table->page_numbers, place / PAGE_BYTES);

	return number != NO_ID && is_marked(&table->pages[number], place);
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
		table->memory.ops[table->count++] = translate_continuation(place);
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
		if (frontier->near[i] - code->addr < code->size &&
		    !op_table_has(table, frontier->near[i]))
			count += translate_run(table, code, frontier->near[i], frontier);
	return count;
}

/* Most jumps are traced once or never, so a hint that BPF had to find itself would seldom pay. */
static void hint_direct_jumps(struct op_table *table, uint32_t first)
{
	for (uint32_t position = first; position < table->count; position++) {
		struct trace_op *op = &table->memory.ops[position];

		if (trace_op_is_jump(op) && op->a == SCALAR_IP)
			op->hint = op_table_find(table, op->place + op->imm);
	}
}

static size_t translate_callees(struct op_table *table, const struct x86_code *code,
				struct frontier *frontier, size_t budget)
{
	size_t count = 0;

	for (size_t i = 0; i < arrlenu(frontier->functions) && count < budget; i++)
		count += translate_function(table, code, frontier->functions[i], frontier);
	hint_direct_jumps(table, frontier->first_new_op);
	arrfree(frontier->near);
	arrfree(frontier->functions);
	return count;
}

size_t op_table_explore(struct op_table *table, const struct x86_code *code, uint32_t place,
			size_t budget)
{
	struct frontier frontier = { .first_new_op = table->count };

	arrput(frontier.functions, place);
	return translate_callees(table, code, &frontier, budget);
}

size_t op_table_sweep(struct op_table *table, const struct x86_code *code, uint64_t start,
		      uint64_t size)
{
	struct frontier frontier = { .first_new_op = table->count };
	struct trace_op unused[MAX_OPS_PER_INSTRUCTION];
	size_t count = 0;

	for (uint64_t place = start; place - start < size && place - code->addr < code->size;) {
		uint8_t length = translator_run(&table->translator, code, place, unused).length;

		if (!length)
			break;
		count += translate_function(table, code, place, &frontier);
		place += length;
	}
	return count + translate_callees(table, code, &frontier, count);
}
