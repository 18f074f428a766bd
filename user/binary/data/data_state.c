#include "binary/data/data_state.h"

#include "base/array.h"

enum {
	WORD_BYTES = 8
};

static struct type_table *types_of(const struct data_machine *machine)
{
	return machine->context->source.types;
}

void data_state_reset(struct data_state *state)
{
	for (size_t reg = 0; reg < REG_COUNT; reg++)
		state->regs[reg] = UNKNOWN_VALUE;
	state->slot_count = 0;
}

static const struct value *find_slot(const struct data_state *state, int64_t offset)
{
	for (uint32_t i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset == offset)
			return &state->slots[i].value;
	return NULL;
}

static bool is_worth_a_slot(const struct value *value)
{
	return value->pointee || value->declared || value->space || value->number.stride != 1;
}

static void drop_slot(struct data_state *state, uint32_t index)
{
	state->slots[index] = state->slots[--state->slot_count];
}

static bool find_global(const struct data_context *context, const struct value *value,
			struct variable *out)
{
	return value->space == SPACE_IMAGE &&
	       context->source.operations->variable_at(context->source.self, SPACE_IMAGE,
						       value->number.offset, out);
}

/* The addresses of two globals are not two places in one; but they may share a type. */
static struct value meet(const struct data_machine *machine, struct value old, struct value other)
{
	struct value *sides[] = { &old, &other };
	struct variable variables[2] = { 0 };

	if (value_equals(&old, &other) || (old.space != SPACE_IMAGE && other.space != SPACE_IMAGE))
		return value_meet(types_of(machine), old, other);
	for (int i = 0; i < 2; i++)
		find_global(machine->context, sides[i], &variables[i]);
	for (int i = 0; i < 2 && variables[0].key != variables[1].key; i++) {
		const struct type *type = type_get(types_of(machine), variables[i].type);

		if (variables[i].key && !sides[i]->pointee) {
			sides[i]->pointee =
				type->kind == TYPE_ARRAY ? type->target : variables[i].type;
			sides[i]->within =
				(struct strided){ variables[i].offset, sides[i]->number.stride };
		}
		if (sides[i]->space == SPACE_IMAGE) {
			sides[i]->space = SPACE_NONE;
			sides[i]->number = UNKNOWN_VALUE.number;
		}
	}
	return value_meet(types_of(machine), old, other);
}

static bool meet_into(const struct data_machine *machine, struct value *value, struct value other)
{
	struct value old = *value;

	*value = meet(machine, old, other);
	return !value_equals(&old, value);
}

bool data_state_meet(const struct data_machine *machine, struct data_state *state,
		     const struct data_state *other)
{
	bool has_changed = false;

	for (size_t reg = 0; reg < REG_SLOTS; reg++)
		has_changed |= meet_into(machine, &state->regs[reg], other->regs[reg]);
	for (uint32_t i = state->slot_count; i--;) {
		struct slot *slot = &state->slots[i];
		const struct value *value = find_slot(other, slot->offset);

		has_changed |= meet_into(machine, &slot->value, value ? *value : UNKNOWN_VALUE);
		if (!is_worth_a_slot(&slot->value))
			drop_slot(state, i);
	}
	return has_changed;
}

static void store(struct data_state *state, const struct value *addr, unsigned size,
		  struct value value)
{
	if (!value_is_exact(addr, SPACE_FRAME))
		return;
	for (uint32_t i = state->slot_count; i--;) {
		uint64_t into = (uint64_t)addr->number.offset - state->slots[i].offset;
		const struct value *held = &state->slots[i].value;

		/* Only pointers are sure to fill a word. */
		if (-into < size || (into < WORD_BYTES && (held->pointee || held->space)))
			drop_slot(state, i);
	}
	if (is_worth_a_slot(&value) && state->slot_count < MAX_SLOTS)
		state->slots[state->slot_count++] = (struct slot){ addr->number.offset, value };
}

/* A callee may have been given a slot's address. It can change the number, but not the type. */
static void forget_numbers(struct data_state *state)
{
	for (uint32_t i = state->slot_count; i--;) {
		struct value *value = &state->slots[i].value;

		if (value->space == SPACE_NONE && !value->number.stride)
			value->number = UNKNOWN_VALUE.number;
		if (!is_worth_a_slot(value))
			drop_slot(state, i);
	}
}

static struct value reg_value(const struct data_state *state, uint8_t reg)
{
	if (reg < REG_COUNT)
		return state->regs[reg];
	return value_at(reg == REG_IMAGE ? SPACE_IMAGE : SPACE_NONE, 0);
}

static struct value address_of(const struct data_state *state, const struct memory_operand *memory)
{
	struct value addr = value_add(reg_value(state, memory->base),
				      value_at(SPACE_NONE, memory->displacement));

	if (memory->index != REG_NONE)
		addr = value_add(addr, value_multiply(state->regs[memory->index], memory->scale));
	return memory->is_per_thread ? value_add(addr, value_at(SPACE_THREAD, 0)) : addr;
}

static bool find_local(const struct data_machine *machine, const struct data_state *state,
		       const struct data_step *step, struct strided at, struct type_spot *out)
{
	for (size_t i = arrlenu(machine->locals); i--;) {
		const struct binding *local = &machine->locals[i];

		if (step->addr < local->start || step->addr >= local->end)
			continue;

		struct value base = local->reg == BINDING_CFA ? value_at(SPACE_FRAME, 0)
							      : state->regs[local->reg];
		uint64_t into = (uint64_t)at.offset - base.number.offset - local->offset;
		if (value_is_exact(&base, SPACE_FRAME) &&
		    into < type_get(types_of(machine), local->type)->size &&
		    type_find_in_object(types_of(machine), local->type,
					(struct strided){ into, at.stride }, step->memory.size,
					out))
			return true;
	}
	return false;
}

/* A slot that belongs to no variable has the type of what was, or is being, put there. */
static struct datum find_spill(const struct data_machine *machine, const struct value *held,
			       unsigned size)
{
	uint32_t type = held ? held->declared : VOID_TYPE;

	if (held && !type && held->pointee && !held->within.offset)
		type = type_pointer_to(types_of(machine), held->pointee);
	if (!type || type_get(types_of(machine), type)->size != size)
		return (struct datum){ .outcome = DATA_TEMPORARY, .region = REGION_STACK };
	return (struct datum){ .spot = { type, 0, type }, .region = REGION_STACK };
}

static struct datum find_in_frame(const struct data_machine *machine,
				  const struct data_state *state, const struct data_step *step,
				  const struct value *addr)
{
	struct datum datum = { .region = REGION_STACK };
	const struct value *held = NULL;

	if (find_local(machine, state, step, addr->number, &datum.spot))
		return datum;
	if (step->action == DO_STORE && step->source < REG_SLOTS)
		held = &state->regs[step->source];
	else if (step->action != DO_STORE)
		held = find_slot(state, addr->number.offset);
	return find_spill(machine, addr->number.stride || addr->pointee ? NULL : held,
			  step->memory.size);
}

/* Gives an absolute address its space. */
static struct value placed(const struct data_context *context, struct value addr)
{
	uint64_t object_addr;

	if (addr.space == SPACE_NONE &&
	    elf_data_absolute(context->object, addr.number.offset, &object_addr)) {
		addr.space = SPACE_IMAGE;
		addr.number.offset = object_addr;
	}
	return addr;
}

static struct datum find_datum(const struct data_machine *machine, const struct data_state *state,
			       const struct data_step *step, const struct value *addr)
{
	struct datum datum = { .outcome = DATA_UNTYPED_POINTER };
	unsigned size = step->memory.size;

	if (addr->space == SPACE_FRAME)
		datum = find_in_frame(machine, state, step, addr);
	else if (addr->space != SPACE_NONE)
		datum = datum_of_static(machine->context, addr->space, addr->number, size);
	if (!addr->pointee)
		return datum;

	struct datum pointee =
		datum_of_pointee(machine->context, addr->pointee, addr->within, size);
	if (datum_prefers_place(machine->context, &datum, machine->context, &pointee))
		return datum;
	pointee.region = datum.region;
	pointee.variable = datum.variable;
	return pointee;
}

static struct value load(const struct data_machine *machine, const struct data_state *state,
			 const struct value *addr, const struct datum *datum)
{
	const struct data_context *context = machine->context;
	struct value value = value_of_type(types_of(machine), datum->spot.leaf);

	if (datum->holds_thread_base ||
	    (value_is_exact(addr, SPACE_THREAD) && !addr->number.offset))
		return value_at(SPACE_THREAD, 0);
	if (value_is_exact(addr, SPACE_FRAME)) {
		const struct value *held = find_slot(state, addr->number.offset);

		return held ? value_refine(types_of(machine), *held, value) : value;
	}
	if (value_is_exact(addr, SPACE_IMAGE)) {
		const struct got_slot *slot = got_find(&context->got, addr->number.offset);

		if (slot)
			return slot->space ? value_at(slot->space, slot->addr) : UNKNOWN_VALUE;
	}
	return value;
}

static struct value call_result(const struct data_machine *machine, const struct data_state *state,
				const struct data_step *step)
{
	const struct data_context *context = machine->context;
	const struct value *argument = &state->regs[machine->arch->argument_regs[0]];
	const struct got_slot *slot = value_is_exact(argument, SPACE_IMAGE)
					      ? got_find(&context->got, argument->number.offset)
					      : NULL;

	if (slot && slot->is_argument && slot->space)
		return value_at(slot->space, slot->addr);
	if (step->flow != FLOW_CALL)
		return UNKNOWN_VALUE;
	return value_of_type(types_of(machine), context->source.operations->return_type(
							context->source.self, step->target));
}

static struct value result_of(const struct data_machine *machine, const struct data_state *state,
			      const struct data_step *step, struct value source)
{
	struct value dest = state->regs[step->dest];

	switch (step->action) {
	case DO_COPY:
		return source;
	case DO_ADDRESS:
		return address_of(state, &step->memory);
	case DO_ADD:
		return value_add(dest, source);
	case DO_SUBTRACT:
		return value_subtract(dest, source);
	case DO_MULTIPLY:
		return value_multiply(source, step->constant);
	case DO_MASK:
		return value_mask(dest, step->constant);
	case DO_SELECT:
		return meet(machine, dest, source);
	default:
		return UNKNOWN_VALUE;
	}
}

static void run_stack_step(struct data_state *state, const struct data_step *step,
			   struct value source)
{
	struct value *sp = &state->regs[ROLE_SP];
	uint8_t dest = step->action == DO_LEAVE ? ROLE_FP : step->dest;

	if (step->action == DO_PUSH) {
		*sp = value_add(*sp, value_at(SPACE_NONE, -WORD_BYTES));
		store(state, sp, WORD_BYTES, source);
		return;
	}
	if (step->action == DO_LEAVE)
		*sp = state->regs[ROLE_FP];
	*sp = value_add(*sp, value_at(SPACE_NONE, WORD_BYTES));
	state->regs[dest] = UNKNOWN_VALUE;
}

static void run_register_step(const struct data_machine *machine, struct data_state *state,
			      const struct data_step *step, struct value source)
{
	bool is_call = step->action == DO_CALL;
	struct value result = is_call ? call_result(machine, state, step)
				      : result_of(machine, state, step, source);
	uint8_t dest = is_call ? ROLE_RESULT : step->dest;

	for (size_t reg = 0; reg < REG_SLOTS; reg++)
		if (step->written >> reg & 1)
			state->regs[reg] = reg != dest	     ? UNKNOWN_VALUE
					   : step->is_narrow ? value_narrow(result)
							     : result;
	if (is_call)
		forget_numbers(state);
}

/* With a scale of 1, either register may be the pointer. */
static void note_unindexed(const struct data_state *state, const struct memory_operand *memory,
			   struct touched *out)
{
	struct value pointer = reg_value(state, memory->base);

	if (memory->index != REG_NONE && memory->scale == 1 && !pointer.pointee)
		pointer = state->regs[memory->index];
	pointer = value_add(pointer, value_at(SPACE_NONE, memory->displacement));
	out->pointee = pointer.pointee;
	out->within = pointer.within;
}

/* A name from an earlier pass of a loop cannot linger: the way into the loop does not have it. */
static void name_unknowns(struct data_state *state, const struct data_step *step)
{
	uint8_t regs[] = { step->source,
			   step->action == DO_ADDRESS ? step->memory.index : REG_NONE };

	for (size_t i = 0; i < ARRAY_SIZE(regs); i++)
		if (regs[i] < REG_SLOTS)
			value_name_unknown(&state->regs[regs[i]],
					   (step->addr * REG_SLOTS + regs[i]) * 2 + 1);
}

void data_state_step(const struct data_machine *machine, struct data_state *state,
		     const struct data_step *step, struct touched *out)
{
	name_unknowns(state, step);

	struct value source = step->source == FROM_CONSTANT ? value_at(SPACE_NONE, step->constant)
			      : step->source < REG_COUNT    ? state->regs[step->source]
							    : UNKNOWN_VALUE;

	if (step->touches_data) {
		struct value addr = placed(machine->context, address_of(state, &step->memory));

		out->datum = find_datum(machine, state, step, &addr);
		note_unindexed(state, &step->memory, out);
		if (step->source == FROM_MEMORY)
			source = load(machine, state, &addr, &out->datum);
		if (step->is_store)
			store(state, &addr, step->memory.size,
			      step->action == DO_STORE ? source : UNKNOWN_VALUE);
	}
	if (step->action == DO_PUSH || step->action == DO_POP || step->action == DO_LEAVE)
		run_stack_step(state, step, source);
	else
		run_register_step(machine, state, step, source);
}
