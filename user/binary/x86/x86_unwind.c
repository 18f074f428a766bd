#include "binary/x86/x86_unwind.h"

#include "binary/x86/x86_frame.h"
#include "binary/x86/x86_go.h"
#include "binary/x86/x86_infer.h"

enum {
	OPCODE_PUSH_MEMORY = 0xff,

	/* Where the kernel saves registers in a 64-bit ucontext_t. */
	CONTEXT_BP = 120,
	CONTEXT_BX = 128,
	CONTEXT_SP = 160,
	CONTEXT_IP = 168,
};

static const struct unwind_rule root = { .kind = UNWIND_ROOT };

static const struct unwind_rule signal_return = {
	.kind = UNWIND_CFA,
	.flags = UNWIND_DEREF | UNWIND_SIGNAL,
	.cfa_reg = CPU_SP,
	.cfa_offset = CONTEXT_SP,
	.ra_place = PLACE_AT_SP,
	.ra_offset = CONTEXT_IP,
	.fp_place = PLACE_AT_SP,
	.fp_offset = CONTEXT_BP,
	.base_place = PLACE_AT_SP,
	.base_offset = CONTEXT_BX,
};

static const struct unwind_rule after_clone = {
	.kind = UNWIND_CFA,
	.flags = UNWIND_CLONE,
	.cfa_reg = CPU_SP,
	.cfa_offset = 8,
	.ra_place = PLACE_AT_CFA,
	.ra_offset = -8,
};

#define BYTES(text) text, sizeof(text) - 1

static const struct unwind_pattern patterns_64[] = {
	/* glibc's __start_context: mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi */
	{ &root, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), PATTERN_RETURNED_TO, 26 },
	{ &root, BYTES("\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"),
	  PATTERN_RETURNED_TO, 30 },
	/* rt_sigreturn in musl and Go: mov $15,%rax; syscall. A sample may come after the call. */
	{ &signal_return, BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), PATTERN_RETURNED_TO, 10 },
	/* glibc's clone ends its FDE early: syscall; test %rax,%rax; jl; je; ret */
	{ &after_clone, BYTES("\x0f\x05\x48\x85\xc0\x7c"), PATTERN_AFTER_FUNCTION, 10 },
	/* A new thread in musl's clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
	{ &root, BYTES("\x31\xed\x5f\x41\xff\xd1"), PATTERN_ANYWHERE, 15 },
};

static const struct unwind_pattern patterns_32[] = {
	/* The end of a coroutine in glibc's makecontext: lea (%esp,%ebx,4),%esp; cmpl $0,(%esp) */
	{ &root, BYTES("\x8d\x24\x9c\x83\x3c\x24\x00"), PATTERN_RETURNED_TO, 25 },
};

/* Whatever the linker, a slot pushes at most its index, and the header then pushes from memory. */
static void add_plt(struct unwind_builder *builder, struct code_span section)
{
	struct x86_code code = x86_code_in(builder->arch, section);
	int32_t word_size = builder->arch->word_size, depth = 0;
	struct x86_instruction next;

	for (uint64_t addr = code.addr; x86_decode_flow(&code, addr, &next); addr += next.length) {
		bool is_push = next.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH;

		if (next.flow == FLOW_CALL) /* a retpoline, which rewrites its return address */
			break;
		if (is_push && next.decoded.opcode == OPCODE_PUSH_MEMORY)
			depth = word_size;
		unwind_builder_add(builder, addr, addr + next.length,
				   x86_rule_at_depth(word_size, depth));
		if (next.flow != FLOW_NEXT)
			depth = 0;
		else if (is_push)
			depth = MIN(depth, word_size) + word_size;
	}
}

/* A program starts by clearing the frame pointer or by passing on the stack pointer. */
static bool starts_program(const struct arch *arch, struct code_span span)
{
	struct x86_code code = x86_code_in(arch, span);
	struct x86_instruction first;

	if (!x86_decode(&code, code.addr, &first) ||
	    (first.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	     !x86_decode(&code, code.addr + first.length, &first)))
		return false;
	if (first.decoded.operand_count_visible != 2 ||
	    first.operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return false;

	int source = x86_cpu_reg(first.operands[1].reg.value);

	return (first.decoded.mnemonic == ZYDIS_MNEMONIC_XOR && source == CPU_BP) ||
	       (first.decoded.mnemonic == ZYDIS_MNEMONIC_MOV && source == CPU_SP);
}

const struct arch_unwind x86_64_unwind = {
	.add_go_function = x86_go_add_function,
	.add_plt = add_plt,
	.infer = x86_infer_rows,
	.starts_program = starts_program,
	.patterns = patterns_64,
	.pattern_count = ARRAY_SIZE(patterns_64),
};

const struct arch_unwind x86_32_unwind = {
	.add_go_function = x86_go_add_function,
	.add_plt = add_plt,
	.starts_program = starts_program,
	.patterns = patterns_32,
	.pattern_count = ARRAY_SIZE(patterns_32),
};
