#include "binary/x86/x86_go.h"

#include "binary/x86/x86_frame.h"

enum {
	MAX_FRAME_SIZE = INT32_MAX - 16
};

static bool writes_sp_freely(const struct x86_instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (!instruction->decoded.operand_count_visible ||
	    operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    x86_cpu_reg(operands[0].reg.value) != CPU_SP ||
	    !(operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return false;
	return (mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
	       operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

/* The address from which the frame sizes cannot be trusted. */
static uint64_t find_stack_switch(const struct unwind_builder *builder, const struct symbol *symbol)
{
	struct x86_code code =
		x86_code_in(builder->arch, unwind_builder_code_at(builder, symbol->start));
	struct x86_instruction next;

	code.size = symbol->size;
	for (uint64_t addr = code.addr; x86_decode(&code, addr, &next); addr += next.length)
		if (writes_sp_freely(&next))
			return addr + next.length;
	return symbol->start;
}

/* A 64-bit function that has a frame keeps its caller's frame pointer at the top of it. */
static struct unwind_rule with_saved_bp(struct unwind_rule rule)
{
	rule.fp_place = PLACE_AT_CFA;
	rule.fp_offset = -16;
	return rule;
}

static struct unwind_rule rule_after_switch(enum go_role role, unsigned word_size,
					    int32_t frame_size)
{
	struct unwind_rule rule = with_saved_bp(x86_rule_at_depth(8, 8));

	rule.cfa_reg = CPU_BP;
	if (role == GO_LEAVES_STACK)
		return unwind_rule_of_kind(UNWIND_ROOT);
	if (word_size == 8 && (frame_size || role == GO_BORROWS_STACK))
		return rule;
	return unwind_rule_of_kind(UNWIND_UNSUPPORTED);
}

/* Up to Go 1.20 the frame is made first, and then comes "mov %rbp, N(%rsp)". */
static uint64_t skip_bp_store(const struct unwind_builder *builder, uint64_t addr)
{
	struct code_span code = unwind_builder_code_at(builder, addr);

	if (code.size >= 4 && memcmp(code.bytes, "\x48\x89\x2c\x24", 4) == 0)
		return addr + 4;
	if (code.size >= 5 && memcmp(code.bytes, "\x48\x89\x6c\x24", 4) == 0)
		return addr + 5;
	if (code.size >= 8 && memcmp(code.bytes, "\x48\x89\xac\x24", 4) == 0)
		return addr + 8;
	return addr;
}

static void add_frames(struct unwind_builder *builder, struct go_function *function,
		       enum go_role role)
{
	struct go_values *sizes = &function->frame_sizes;
	unsigned word_size = builder->arch->word_size;
	uint64_t end = function->symbol.start + function->symbol.size;
	uint64_t switch_addr = function->flags & GO_WRITES_SP
				       ? find_stack_switch(builder, &function->symbol)
				       : end;

	while (go_values_next(sizes) && sizes->end <= end && sizes->value >= 0 &&
	       sizes->value <= MAX_FRAME_SIZE) {
		struct unwind_rule rule = x86_rule_at_depth(word_size, sizes->value);
		uint64_t plain_end = MIN(sizes->end, switch_addr);
		uint64_t saved_addr = word_size == 8 && sizes->value
					      ? MIN(skip_bp_store(builder, sizes->start), plain_end)
					      : plain_end;

		if (role == GO_INTERRUPTS)
			rule.flags |= UNWIND_SIGNAL;
		unwind_builder_add(builder, sizes->start, saved_addr, rule);
		unwind_builder_add(builder, saved_addr, plain_end, with_saved_bp(rule));
		unwind_builder_add(builder, MAX(sizes->start, switch_addr), sizes->end,
				   rule_after_switch(role, word_size, sizes->value));
	}
}

void x86_go_add_function(struct unwind_builder *builder, struct go_function *function,
			 enum go_role role)
{
	const struct symbol *symbol = &function->symbol;
	bool leads_on = role == GO_HANDLES_SIGNAL && builder->arch->word_size == 8;

	if (function->flags & GO_TOP_FRAME && !leads_on)
		unwind_builder_add(builder, symbol->start, symbol->start + symbol->size,
				   unwind_rule_of_kind(UNWIND_ROOT));
	else
		add_frames(builder, function, role);
}
