#include "binary/unwind/cfi_program.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 32,
	PLT_SLOT_SIZE = 16,
	PRIMARY_OPCODE = 0xc0,
};

struct machine {
	const struct cfi_prologue *prologue;
	struct reader in;
	struct cfi_state state;
	size_t remembered_count;
	struct cfi_state *remembered;
};

/* SLOT_NONE for any register that a rule cannot name. */
static uint8_t slot_of(const struct cfi_prologue *prologue, uint64_t dwarf_reg)
{
	return MIN(register_map_slot(&prologue->arch->dwarf_regs, dwarf_reg), SLOT_NONE);
}

static enum cfi_column column_of(const struct cfi_prologue *prologue, uint64_t dwarf_reg)
{
	uint8_t reg = slot_of(prologue, dwarf_reg);

	if (dwarf_reg == prologue->return_column)
		return COLUMN_RA;
	if (reg == ROLE_FP)
		return COLUMN_FP;
	if (reg == ROLE_BASE)
		return COLUMN_BASE;
	return reg == ROLE_SP ? COLUMN_SP : COLUMN_OTHER;
}

static int64_t factored(const struct machine *machine, uint64_t value)
{
	return (int64_t)(value * machine->prologue->data_alignment);
}

static bool is_below_sp(const struct cfi_state *state, int16_t cfa_offset)
{
	return state->form == CFA_DIRECT && state->reg == ROLE_SP && state->offset < -cfa_offset;
}

static void save(struct machine *machine, uint64_t dwarf_reg, enum unwind_place place,
		 int64_t offset)
{
	struct cfi_saved saved = { .place = PLACE_NOWHERE };

	if (offset == (int16_t)offset)
		saved = (struct cfi_saved){ (int16_t)offset, place,
					    is_below_sp(&machine->state, (int16_t)offset) };
	machine->state.saved[column_of(machine->prologue, dwarf_reg)] = saved;
}

/* For a register that is somewhere, but nowhere that a rule can name. */
static void lose(struct machine *machine, uint64_t dwarf_reg)
{
	save(machine, dwarf_reg, PLACE_NOWHERE, 0);
}

static void restore(struct machine *machine, uint64_t dwarf_reg)
{
	enum cfi_column column = column_of(machine->prologue, dwarf_reg);

	machine->state.saved[column] = machine->prologue->initial.saved[column];
}

/* Reads a DW_OP_bregN, the start of every expression that is understood. */
static uint8_t read_base(const struct machine *machine, struct reader *expression, int64_t *offset)
{
	uint8_t opcode = reader_u8(expression);

	*offset = reader_sleb(expression);
	if (opcode < DW_OP_breg0 || opcode > DW_OP_breg31 || expression->failed)
		return SLOT_NONE;
	return slot_of(machine->prologue, opcode - DW_OP_breg0);
}

/* Matches "+ ((ip & 15) >= N) * word size", and yields N. */
static bool match_plt(const struct cfi_prologue *prologue, struct reader rest, uint8_t *threshold)
{
	enum {
		THRESHOLD_INDEX = 3
	};
	const struct arch *arch = prologue->arch;
	uint8_t word_bits = __builtin_ctz(arch->word_size);
	uint8_t base = reader_u8(&rest) - DW_OP_breg0;
	uint8_t wanted[] = { 0,		DW_OP_lit15, DW_OP_and, 0, DW_OP_ge, DW_OP_lit0 + word_bits,
			     DW_OP_shl, DW_OP_plus };

	if (register_map_slot(&arch->dwarf_regs, base) != SLOT_IP ||
	    reader_left(&rest) != sizeof(wanted))
		return false;
	wanted[THRESHOLD_INDEX] = rest.at[THRESHOLD_INDEX];
	*threshold = wanted[THRESHOLD_INDEX] - DW_OP_lit0;
	return *threshold < PLT_SLOT_SIZE && memcmp(rest.at, wanted, sizeof(wanted)) == 0;
}

/* Matches a dereference and perhaps a small addend. */
static bool match_deref(struct reader rest, uint8_t *addend)
{
	uint64_t value = 0;

	if (reader_u8(&rest) != DW_OP_deref)
		return false;
	if (reader_left(&rest))
		value = reader_u8(&rest) == DW_OP_plus_uconst ? reader_uleb(&rest) : UINT64_MAX;
	*addend = value;
	return value <= UINT8_MAX && !reader_left(&rest) && !rest.failed;
}

static void define_cfa_by_expression(struct machine *machine)
{
	struct reader expression = reader_part(&machine->in, reader_uleb(&machine->in));
	struct cfi_state *state = &machine->state;

	state->reg = read_base(machine, &expression, &state->offset);
	if (!reader_left(&expression))
		state->form = CFA_DIRECT;
	else if (match_deref(expression, &state->addend))
		state->form = CFA_DEREF;
	else if (match_plt(machine->prologue, expression, &state->addend))
		state->form = CFA_PLT;
	else
		state->form = CFA_UNSUPPORTED;
}

static void save_by_expression(struct machine *machine, uint64_t dwarf_reg)
{
	struct reader expression = reader_part(&machine->in, reader_uleb(&machine->in));
	int64_t offset;
	uint8_t base = read_base(machine, &expression, &offset);

	if (reader_left(&expression) || (base != ROLE_SP && base != ROLE_FP))
		lose(machine, dwarf_reg);
	else
		save(machine, dwarf_reg, base == ROLE_SP ? PLACE_AT_SP : PLACE_AT_FP, offset);
}

static void save_in_register(struct machine *machine, uint64_t dwarf_reg)
{
	uint8_t holder = slot_of(machine->prologue, reader_uleb(&machine->in));

	if (holder == SLOT_NONE)
		lose(machine, dwarf_reg);
	else
		save(machine, dwarf_reg, PLACE_IN_REG, holder);
}

/* "The value is CFA + offset" is what holds for the stack pointer anyway, at offset 0. */
static void save_as_value(struct machine *machine, uint64_t dwarf_reg, uint64_t offset)
{
	bool is_default = !offset && column_of(machine->prologue, dwarf_reg) == COLUMN_SP;

	save(machine, dwarf_reg, is_default ? PLACE_SAME : PLACE_NOWHERE, 0);
}

/* An undefined return address is told from a lost one by its offset. */
enum {
	OFFSET_UNDEFINED = 1
};

/* Runs an instruction whose first operand is a register. */
static void run_register_instruction(struct machine *machine, uint8_t opcode)
{
	struct reader *in = &machine->in;
	uint64_t reg = reader_uleb(in);

	switch (opcode) {
	case DW_CFA_offset_extended:
		return save(machine, reg, PLACE_AT_CFA, factored(machine, reader_uleb(in)));
	case DW_CFA_offset_extended_sf:
		return save(machine, reg, PLACE_AT_CFA, factored(machine, reader_sleb(in)));
	case DW_CFA_GNU_negative_offset_extended:
		return save(machine, reg, PLACE_AT_CFA, factored(machine, -reader_uleb(in)));
	case DW_CFA_restore_extended:
		return restore(machine, reg);
	case DW_CFA_undefined:
		return save(machine, reg, PLACE_NOWHERE, OFFSET_UNDEFINED);
	case DW_CFA_same_value:
		return save(machine, reg, PLACE_SAME, 0);
	case DW_CFA_register:
		return save_in_register(machine, reg);
	case DW_CFA_expression:
		return save_by_expression(machine, reg);
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return save_as_value(machine, reg, reader_uleb(in));
	case DW_CFA_val_expression:
		reader_bytes(in, reader_uleb(in));
		return lose(machine, reg);
	default:
		reader_fail(in);
	}
}

static void define_cfa_register(struct machine *machine)
{
	machine->state.reg = slot_of(machine->prologue, reader_uleb(&machine->in));
	machine->state.form = CFA_DIRECT;
}

static void remember_state(struct machine *machine)
{
	if (machine->remembered_count == MAX_REMEMBERED)
		reader_fail(&machine->in);
	else
		machine->remembered[machine->remembered_count++] = machine->state;
}

static void restore_state(struct machine *machine)
{
	if (machine->remembered_count)
		machine->state = machine->remembered[--machine->remembered_count];
	else
		reader_fail(&machine->in);
}

/* Runs one instruction, and returns how far it advances, in units of the code alignment. */
static inline uint32_t run_instruction(struct machine *machine)
{
	struct reader *in = &machine->in;
	uint8_t opcode = reader_u8(in), operand = opcode & ~PRIMARY_OPCODE;

	switch (opcode & PRIMARY_OPCODE ?: opcode) {
	case DW_CFA_advance_loc:
		return operand;
	case DW_CFA_advance_loc1:
		return reader_u8(in);
	case DW_CFA_advance_loc2:
		return reader_u16(in);
	case DW_CFA_advance_loc4:
		return reader_u32(in);
	case DW_CFA_offset:
		save(machine, operand, PLACE_AT_CFA, factored(machine, reader_uleb(in)));
		break;
	case DW_CFA_restore:
		restore(machine, operand);
		break;
	case DW_CFA_def_cfa:
		define_cfa_register(machine);
		/* fallthrough */
	case DW_CFA_def_cfa_offset:
		machine->state.offset = (int64_t)reader_uleb(in);
		break;
	case DW_CFA_def_cfa_sf:
		define_cfa_register(machine);
		/* fallthrough */
	case DW_CFA_def_cfa_offset_sf:
		machine->state.offset = factored(machine, reader_sleb(in));
		break;
	case DW_CFA_def_cfa_register:
		define_cfa_register(machine);
		break;
	case DW_CFA_def_cfa_expression:
		define_cfa_by_expression(machine);
		break;
	case DW_CFA_remember_state:
		remember_state(machine);
		break;
	case DW_CFA_restore_state:
		restore_state(machine);
		break;
	case DW_CFA_GNU_args_size:
		reader_uleb(in);
		break;
	case DW_CFA_nop:
		break;
	default:
		run_register_instruction(machine, opcode);
	}
	return 0;
}

/*
 * Compilers do not say that a register has been popped, since its old slot still holds the value.
 * But a copy of the stack starts at the stack pointer, and a popped FP no longer points to its
 * slot.
 */
static inline struct cfi_saved current_place(const struct cfi_state *state, enum cfi_column column)
{
	struct cfi_saved saved = state->saved[column];

	if (saved.place == PLACE_AT_CFA && !saved.is_in_red_zone &&
	    is_below_sp(state, saved.offset))
		return (struct cfi_saved){ .place = PLACE_SAME };
	if (saved.place == PLACE_AT_FP && state->form == CFA_DIRECT && state->reg == ROLE_SP)
		return (struct cfi_saved){ .place = PLACE_SAME };
	return saved;
}

static void count_from_sp(uint8_t *place, int16_t *offset, int32_t cfa_offset)
{
	if (*place == PLACE_AT_CFA) {
		*place = PLACE_AT_SP;
		*offset = (int16_t)(*offset + cfa_offset);
	}
}

/*
 * A rule's CFA is the caller's stack pointer. The 32-bit vDSO's signal frames put theirs at the
 * saved context instead, with the stack pointer as one of the registers in it.
 */
static struct unwind_rule with_saved_sp(struct unwind_rule rule, int16_t sp_offset)
{
	if (rule.cfa_reg != ROLE_SP || rule.flags & UNWIND_DEREF ||
	    labs(rule.cfa_offset) > INT16_MAX / 2)
		return unwind_rule_of_kind(UNWIND_UNSUPPORTED);
	count_from_sp(&rule.ra_place, &rule.ra_offset, rule.cfa_offset);
	count_from_sp(&rule.fp_place, &rule.fp_offset, rule.cfa_offset);
	count_from_sp(&rule.base_place, &rule.base_offset, rule.cfa_offset);
	rule.cfa_offset += sp_offset;
	rule.flags |= UNWIND_DEREF;
	return rule;
}

static inline struct unwind_rule current_rule(const struct machine *machine)
{
	const struct cfi_prologue *prologue = machine->prologue;
	const struct cfi_state *state = &machine->state;
	struct cfi_saved ra = state->saved[COLUMN_RA];
	struct cfi_saved fp = current_place(state, COLUMN_FP),
			 base = current_place(state, COLUMN_BASE);

	if (ra.place == PLACE_NOWHERE && ra.offset == OFFSET_UNDEFINED)
		return unwind_rule_of_kind(UNWIND_ROOT);
	/* Only a signal frame may give the stack pointer a rule of its own. */
	if (state->form == CFA_UNSUPPORTED || state->reg == SLOT_NONE ||
	    state->offset < INT32_MIN || state->offset > INT32_MAX - PLT_SLOT_SIZE ||
	    ra.place == PLACE_NOWHERE || ra.place == PLACE_SAME ||
	    (state->saved[COLUMN_SP].place != PLACE_SAME && !prologue->is_signal_frame))
		return unwind_rule_of_kind(UNWIND_UNSUPPORTED);

	struct unwind_rule rule = {
		.kind = UNWIND_CFA,
		.flags = (state->form == CFA_DEREF ? UNWIND_DEREF : 0) |
			 (prologue->is_signal_frame ? UNWIND_SIGNAL : 0) |
			 (prologue->arch->word_size == 4 ? UNWIND_32_BIT : 0),
		.cfa_reg = state->reg,
		.cfa_offset = (int32_t)state->offset,
		.cfa_addend = state->form == CFA_DEREF ? state->addend : 0,
		.ra_place = ra.place,
		.ra_offset = ra.offset,
		.fp_place = fp.place,
		.fp_offset = fp.offset,
		.base_place = base.place,
		.base_offset = base.offset,
	};
	struct cfi_saved sp = state->saved[COLUMN_SP];
	return sp.place == PLACE_AT_CFA ? with_saved_sp(rule, sp.offset) : rule;
}

static void add_rows(struct unwind_builder *builder, const struct machine *machine, uint64_t start,
		     uint64_t end)
{
	struct unwind_rule rule = current_rule(machine);

	if (machine->state.form != CFA_PLT || rule.kind != UNWIND_CFA)
		return unwind_builder_add(builder, start, end, rule);

	struct unwind_rule pushed = rule;

	pushed.cfa_offset += (int32_t)machine->prologue->arch->word_size;
	start = MAX(start, unwind_builder_layer_end(builder));
	for (uint64_t slot = start - start % PLT_SLOT_SIZE; slot < end; slot += PLT_SLOT_SIZE) {
		uint64_t after_push = MAX(start, slot + machine->state.addend);

		unwind_builder_add(builder, MAX(start, slot), MIN(end, after_push), rule);
		unwind_builder_add(builder, after_push, MIN(end, slot + PLT_SLOT_SIZE), pushed);
	}
}

/* Runs up to the next instruction that advances, and returns how far; 0 at the program's end. */
static uint32_t run_until_advance(struct machine *machine)
{
	uint32_t advance = 0;

	while (!advance && reader_left(&machine->in))
		advance = run_instruction(machine);
	return advance;
}

bool cfi_run_prologue(struct cfi_prologue *prologue, struct reader program)
{
	struct cfi_state remembered[MAX_REMEMBERED];
	struct machine machine = { .prologue = prologue, .in = program, .remembered = remembered };
	uint32_t advance = run_until_advance(&machine);

	prologue->initial = machine.state;
	return !advance && !machine.in.failed && prologue->code_alignment &&
	       prologue->code_alignment <= UINT32_MAX;
}

void cfi_run_function(struct unwind_builder *builder, const struct cfi_prologue *prologue,
		      struct reader program, uint64_t start, uint64_t end)
{
	struct cfi_state remembered[MAX_REMEMBERED];
	struct machine machine = {
		.prologue = prologue,
		.in = program,
		.state = prologue->initial,
		.remembered = remembered,
	};

	end = MIN(end, builder->window.end);
	while (start < end) {
		uint64_t advance = run_until_advance(&machine) * prologue->code_alignment;
		uint64_t row_end = advance && advance < end - start ? start + advance : end;

		if (machine.in.failed)
			return unwind_builder_add(builder, start, end,
						  unwind_rule_of_kind(UNWIND_UNSUPPORTED));
		add_rows(builder, &machine, start, row_end);
		start = row_end;
	}
}
