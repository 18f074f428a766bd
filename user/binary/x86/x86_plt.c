#include "binary/x86/x86_plt.h"

#include "base/array.h"
#include "binary/x86/x86.h"

enum {
	PUSH_OPCODE = 0x68,
	LAZY_TAIL_BYTES = 10 /* push $index; jmp resolver */
};

/* 0 unless it jumps through memory. Position-independent i386 code keeps `got_addr` in %ebx. */
static uint64_t slot_of(const struct x86_code *code, uint64_t addr, uint64_t got_addr)
{
	struct x86_instruction jump;
	const ZydisDecodedOperand *operand = &jump.operands[0];

	if (!x86_decode(code, addr, &jump) || operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return 0;

	uint64_t slot = operand->mem.disp.value;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		return slot + addr + jump.length;
	return (uint32_t)(slot + (operand->mem.base == ZYDIS_REGISTER_EBX ? got_addr : 0));
}

static void find_stubs(const struct arch *arch, struct code_span section, uint64_t got_addr,
		       struct plt_stub **stubs)
{
	struct x86_code code = x86_code_in(arch, section);
	struct x86_instruction step;
	uint64_t start = code.addr;

	for (uint64_t addr = start; x86_decode_flow(&code, addr, &step);) {
		uint64_t slot =
			step.flow == FLOW_INDIRECT_JUMP ? slot_of(&code, addr, got_addr) : 0;

		addr += step.length;
		if (slot) {
			bool is_lazy = addr - code.addr < code.size &&
				       code.bytes[addr - code.addr] == PUSH_OPCODE;
			uint32_t size = addr - start + (is_lazy ? LAZY_TAIL_BYTES : 0);

			arrput(*stubs, ((struct plt_stub){ start, slot, size }));
		}
		if (step.flow != FLOW_NEXT ||
		    (step.addr == start && step.decoded.mnemonic == ZYDIS_MNEMONIC_NOP))
			start = addr;
	}
}

const struct arch_linking x86_64_linking = {
	.function_slot = R_X86_64_JUMP_SLOT,
	.data_slot = R_X86_64_GLOB_DAT,
	.indirect_slot = R_X86_64_IRELATIVE,
	.thread_offset_slot = R_X86_64_TPOFF64,
	.thread_module_slot = R_X86_64_DTPMOD64,
	.find_stubs = find_stubs,
};

const struct arch_linking x86_32_linking = {
	.function_slot = R_386_JMP_SLOT,
	.data_slot = R_386_GLOB_DAT,
	.indirect_slot = R_386_IRELATIVE,
	.thread_offset_slot = R_386_TLS_TPOFF,
	.thread_module_slot = R_386_TLS_DTPMOD32,
	.has_got_register = true,
	.find_stubs = find_stubs,
};
