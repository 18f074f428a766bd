#include "binary/x86/x86_frame.h"

enum {
	WORD = 8,
	MAX_DEPTH = 1 << 30,
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static int8_t *slot_of(struct x86_frame *frame, const ZydisDecodedOperand *operand)
{
	int reg =
		operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_cpu_reg(operand->reg.value) : -1;

	if (reg == CPU_BP)
		return &frame->bp_slot;
	return reg == CPU_BX ? &frame->bx_slot : &frame->other_slot;
}

static void set_depth(struct x86_frame *frame, int32_t from, int64_t change)
{
	bool is_known = from != DEPTH_UNKNOWN && change > -MAX_DEPTH && change < MAX_DEPTH - from;

	frame->depth = is_known ? (int32_t)(from + change) : DEPTH_UNKNOWN;
}

static void overwrite(struct x86_frame *frame, int8_t *slot)
{
	if (!*slot)
		*slot = SLOT_LOST;
	if (slot == &frame->bp_slot)
		frame->has_frame_pointer = false;
}

static void push(struct x86_frame *frame, int8_t *slot)
{
	set_depth(frame, frame->depth, WORD);
	if (!*slot && frame->depth > 0 && frame->depth <= INT8_MAX)
		*slot = (int8_t)frame->depth;
}

static void pop(struct x86_frame *frame, int8_t *slot)
{
	bool is_restored = *slot == frame->depth;

	overwrite(frame, slot);
	if (is_restored)
		*slot = 0;
	set_depth(frame, frame->depth, -WORD);
}

/* The depth that a register points to. */
static int32_t depth_of(const struct x86_frame *frame, ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_RSP)
		return frame->depth;
	return reg == ZYDIS_REGISTER_RBP && frame->has_frame_pointer ? WORD : DEPTH_UNKNOWN;
}

static void write_sp(struct x86_frame *frame, const struct x86_instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = is_register(&instruction->operands[0], ZYDIS_REGISTER_RSP)
					 ? instruction->decoded.mnemonic
					 : ZYDIS_MNEMONIC_INVALID;

	if (mnemonic == ZYDIS_MNEMONIC_SUB && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		set_depth(frame, frame->depth, source->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_ADD && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		set_depth(frame, frame->depth, -source->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE)
		set_depth(frame, depth_of(frame, source->mem.base), -source->mem.disp.value);
	else if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		frame->depth = depth_of(frame, source->reg.value);
	else
		frame->depth = DEPTH_UNKNOWN;
}

static bool sets_frame_pointer(const struct x86_frame *frame,
			       const struct x86_instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV && frame->depth == WORD &&
	       frame->bp_slot == WORD &&
	       is_register(&instruction->operands[0], ZYDIS_REGISTER_RBP) &&
	       is_register(&instruction->operands[1], ZYDIS_REGISTER_RSP);
}

static void write_registers(struct x86_frame *frame, const struct x86_instruction *instruction)
{
	for (size_t i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (x86_cpu_reg(operand->reg.value) == CPU_SP)
			write_sp(frame, instruction);
		else
			overwrite(frame, slot_of(frame, operand));
	}
}

bool x86_frame_step(struct x86_frame *frame, const struct x86_instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	const ZydisDecodedOperand *first = &instruction->operands[0];
	bool is_word = instruction->decoded.operand_width == WORD * 8;

	if (instruction->flow != FLOW_NEXT)
		return true;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH && is_word) {
		push(frame, slot_of(frame, first));
	} else if (mnemonic == ZYDIS_MNEMONIC_POP && is_word &&
		   !is_register(first, ZYDIS_REGISTER_RSP)) {
		pop(frame, slot_of(frame, first));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		frame->depth = depth_of(frame, ZYDIS_REGISTER_RBP);
		pop(frame, &frame->bp_slot);
	} else if (sets_frame_pointer(frame, instruction)) {
		frame->has_frame_pointer = true;
	} else {
		write_registers(frame, instruction);
	}
	return frame->depth == DEPTH_UNKNOWN ? frame->has_frame_pointer : frame->depth >= 0;
}

static void place_of(const struct x86_frame *frame, int8_t slot, uint8_t *place, int16_t *offset)
{
	/* A slot that the stack pointer has left was read back by a move, or else is of no use. */
	if (slot == SLOT_LOST || (frame->depth != DEPTH_UNKNOWN && slot > frame->depth)) {
		*place = PLACE_NOWHERE;
	} else if (slot) {
		*place = PLACE_AT_CFA;
		*offset = (int16_t)(-WORD - slot);
	}
}

struct unwind_rule x86_frame_rule(const struct x86_frame *frame)
{
	struct unwind_rule rule =
		x86_rule_at_depth(WORD, frame->has_frame_pointer ? WORD : frame->depth);

	if (frame->has_frame_pointer)
		rule.cfa_reg = CPU_BP;
	place_of(frame, frame->bp_slot, &rule.fp_place, &rule.fp_offset);
	place_of(frame, frame->bx_slot, &rule.base_place, &rule.base_offset);
	return rule;
}
