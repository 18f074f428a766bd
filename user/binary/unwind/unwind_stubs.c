#include "binary/unwind/unwind_stubs.h"

#include <sys/ucontext.h>

enum {
	MAX_ENTRY_SIZE = 256,
	OPCODE_PUSH_MEMORY = 0xff,
};

#define SIGNAL_SLOT(reg) offsetof(ucontext_t, uc_mcontext.gregs[reg])

static const struct unwind_rule root = { .kind = UNWIND_ROOT };

static const struct unwind_rule signal_return = {
	.kind = UNWIND_CFA,
	.flags = UNWIND_DEREF | UNWIND_SIGNAL,
	.cfa_reg = CPU_SP,
	.cfa_offset = SIGNAL_SLOT(REG_RSP),
	.ra_place = PLACE_AT_SP,
	.ra_offset = SIGNAL_SLOT(REG_RIP),
	.fp_place = PLACE_AT_SP,
	.fp_offset = SIGNAL_SLOT(REG_RBP),
	.base_place = PLACE_AT_SP,
	.base_offset = SIGNAL_SLOT(REG_RBX),
};

static const struct unwind_rule after_clone = {
	.kind = UNWIND_CFA,
	.flags = UNWIND_CLONE,
	.cfa_reg = CPU_SP,
	.cfa_offset = 8,
	.ra_place = PLACE_AT_CFA,
	.ra_offset = -8,
};

enum anchor {
	ANYWHERE,
	AFTER_FUNCTION,
	RETURNED_TO, /* its first byte is a return address, so the look-up is for the byte before */
};

/* Code of a C library that starts a function, or lies between two. */
struct pattern {
	const struct unwind_rule *rule;
	const char *bytes;
	uint8_t size;
	uint8_t word_size;
	uint8_t anchor; /* enum anchor */
	uint8_t covered_size;
};

#define BYTES(text) text, sizeof(text) - 1

static const struct pattern patterns[] = {
	/* glibc's __start_context: mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi */
	{ &root, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 8, RETURNED_TO, 26 },
	{ &root, BYTES("\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 8, RETURNED_TO,
	  30 },
	/* The same in i386's makecontext: lea (%esp,%ebx,4),%esp; cmpl $0,(%esp) */
	{ &root, BYTES("\x8d\x24\x9c\x83\x3c\x24\x00"), 4, RETURNED_TO, 25 },
	/* rt_sigreturn in musl and Go: mov $15,%rax; syscall. A sample may come after the call. */
	{ &signal_return, BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 8, RETURNED_TO, 10 },
	/* glibc's clone ends its FDE early: syscall; test %rax,%rax; jl; je; ret */
	{ &after_clone, BYTES("\x0f\x05\x48\x85\xc0\x7c"), 8, AFTER_FUNCTION, 10 },
	/* A new thread in musl's clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
	{ &root, BYTES("\x31\xed\x5f\x41\xff\xd1"), 8, ANYWHERE, 15 },
};

static bool has_rule(const struct unwind_builder *builder, uint64_t addr)
{
	return unwind_table_find(builder->table, addr)->kind != UNWIND_NO_RULE;
}

/* Whatever the linker, a slot pushes at most its index, and the header then pushes from memory. */
static void add_plt(struct unwind_builder *builder, const char *name)
{
	struct elf_extent section = elf_layout_section(builder->layout->elf, name);
	struct x86_code code = unwind_builder_code_at(builder, section.addr);
	int32_t word_size = (int32_t)unwind_word_size(builder), depth = 0;
	struct x86_instruction next;

	if (!unwind_builder_accepts(builder, section.addr, section.size) ||
	    has_rule(builder, section.addr))
		return;
	code.size = section.size;
	for (uint64_t addr = code.addr; x86_decode_flow(&code, addr, &next); addr += next.length) {
		bool is_push = next.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH;

		if (next.flow == FLOW_CALL) /* a retpoline, which rewrites its return address */
			break;
		if (is_push && next.decoded.opcode == OPCODE_PUSH_MEMORY)
			depth = word_size;
		unwind_builder_add(builder, addr, addr + next.length,
				   unwind_rule_at_depth(word_size, depth));
		if (next.flow != FLOW_NEXT)
			depth = 0;
		else if (is_push)
			depth = MIN(depth, word_size) + word_size;
	}
	unwind_builder_merge(builder, LAYER_UNDER);
}

/*
 * Old linkers give every library an entry point, at whatever code comes first. A real one starts by
 * clearing the frame pointer or by passing on the stack pointer.
 */
static bool is_real_entry(const struct elf_layout *layout, const struct x86_code *code)
{
	struct x86_instruction first;

	if (layout->header.e_type == ET_EXEC || elf_layout_segment(layout, PT_INTERP).bytes)
		return true;
	if (!x86_decode(code, code->addr, &first) ||
	    (first.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	     !x86_decode(code, code->addr + first.length, &first)))
		return false;
	if (first.decoded.operand_count_visible != 2 ||
	    first.operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return false;

	int source = x86_cpu_reg(first.operands[1].reg.value);

	return (first.decoded.mnemonic == ZYDIS_MNEMONIC_XOR && source == CPU_BP) ||
	       (first.decoded.mnemonic == ZYDIS_MNEMONIC_MOV && source == CPU_SP);
}

/* Reading on through calls takes in ld.so's _dl_start_user and musl's _start_c. */
static uint64_t end_of_entry_code(const struct unwind_builder *builder, const struct x86_code *code)
{
	uint64_t end = code->addr;
	struct x86_instruction next;

	while (end - code->addr < MAX_ENTRY_SIZE && !has_rule(builder, end) &&
	       x86_decode_flow(code, end, &next)) {
		end += next.length;
		if (next.flow == FLOW_JUMP || next.flow == FLOW_INDIRECT_JUMP ||
		    next.flow == FLOW_RETURN || next.flow == FLOW_STOP)
			break;
	}
	return end;
}

static void add_entry(struct unwind_builder *builder)
{
	uint64_t entry = builder->layout->header.e_entry, start, size;
	struct x86_code code = unwind_builder_code_at(builder, entry);

	if (!entry || !code.bytes || !is_real_entry(builder->layout, &code))
		return;
	if (!unwind_table_function(builder->table, entry, &start, &size) || start != entry)
		size = end_of_entry_code(builder, &code) - entry;
	if (!unwind_builder_accepts(builder, entry, size))
		return;
	unwind_builder_add(builder, entry, entry + size, root);
	unwind_builder_merge(builder, LAYER_OVER);
}

/* A C library needs no other but its loader. Not reading other files' code saves paging it in. */
static bool may_hold_c_library(const struct elf_layout *layout)
{
	struct reader in = elf_extent_reader(elf_layout_segment(layout, PT_DYNAMIC), 0);
	size_t needed_count = 0;

	for (uint64_t tag; (tag = reader_uint(&in, layout->word_size)) != DT_NULL;) {
		needed_count += tag == DT_NEEDED;
		reader_uint(&in, layout->word_size);
	}
	return needed_count <= 1;
}

/* Looks for a pattern that starts from `first` to `last`. */
static void match_pattern(struct unwind_builder *builder, const struct pattern *pattern,
			  uint64_t first, uint64_t last)
{
	struct x86_code code = unwind_builder_code_at(builder, first);
	uint64_t slack = pattern->anchor == AFTER_FUNCTION ? 0 : last - first;
	const uint8_t *found = code.bytes
				       ? memmem(code.bytes, MIN(code.size, slack + pattern->size),
						pattern->bytes, pattern->size)
				       : NULL;

	if (!found)
		return;

	uint64_t addr = first + (found - code.bytes);
	uint64_t start = addr - (pattern->anchor == RETURNED_TO),
		 end = addr + pattern->covered_size;

	if (unwind_builder_accepts(builder, start, end - start))
		unwind_builder_add(builder, start, end, *pattern->rule);
}

static void add_library_stub(struct unwind_builder *builder, const struct pattern *pattern)
{
	const struct unwind_table *table = builder->table;
	uint64_t gap = table->base;

	array_for_each(function, table->functions) {
		uint64_t start = table->base + function->offset;

		match_pattern(builder, pattern, MIN(gap, start), start);
		gap = MAX(gap, start + function->size);
	}
	match_pattern(builder, pattern, gap, gap + elf_layout_at(builder->layout, gap, PF_X).size);
	unwind_builder_merge(builder, LAYER_OVER);
}

/* A handler returns to its trampoline's first byte, and not every FDE starts a byte early. */
static void widen_signal_frames(struct unwind_builder *builder)
{
	const struct unwind_table *table = builder->table;
	bool has_signal_frames = false;

	array_for_each(rule, table->rules)
		has_signal_frames |= rule->flags & UNWIND_SIGNAL;
	for (size_t i = 0; has_signal_frames && i < arrlenu(table->rows); i++) {
		struct unwind_rule rule = table->rules[table->rows[i].rule];
		uint64_t before = table->base + table->rows[i].offset - 1;

		if (rule.flags & UNWIND_SIGNAL && unwind_builder_accepts(builder, before, 1))
			unwind_builder_add(builder, before, before + 1, rule);
	}
	unwind_builder_merge(builder, LAYER_UNDER);
}

void unwind_stubs_compile(struct unwind_builder *builder)
{
	static const char *const plt_names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(plt_names); i++)
		add_plt(builder, plt_names[i]);
	add_entry(builder);
	widen_signal_frames(builder);
	if (!may_hold_c_library(builder->layout))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (patterns[i].word_size == unwind_word_size(builder))
			add_library_stub(builder, &patterns[i]);
}
