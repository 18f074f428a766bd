#include "capture/perf_regs_x86.h"

#include <asm/perf_regs.h>

#include "bpf/x86/registers.h"

#define REG_BIT(name) (UINT64_C(1) << PERF_REG_X86_##name)

static const uint8_t GENERAL_REGS[] = {
	[PERF_REG_X86_AX] = CPU_AX, [PERF_REG_X86_BX] = CPU_BX, [PERF_REG_X86_CX] = CPU_CX,
	[PERF_REG_X86_DX] = CPU_DX, [PERF_REG_X86_SI] = CPU_SI, [PERF_REG_X86_DI] = CPU_DI,
	[PERF_REG_X86_BP] = CPU_BP, [PERF_REG_X86_SP] = CPU_SP,
};

static void set_reg(struct stack_copy *copy, enum cpu_reg reg, uint64_t value)
{
	copy->state.regs[reg] = value;
	copy->known_regs |= 1U << reg;
}

bool perf_regs_x86_decode(uint64_t mask, const uint64_t *values, bool is_32_bit,
			  struct stack_copy *copy)
{
	if (!(mask & REG_BIT(IP)) || !(mask & REG_BIT(SP)) || mask >> PERF_REG_X86_64_MAX)
		return false;

	*copy = (struct stack_copy){ .is_32_bit = is_32_bit };
	for (; mask; mask &= mask - 1) {
		unsigned reg = __builtin_ctzll(mask);
		uint64_t value = is_32_bit ? (uint32_t)*values++ : *values++;

		if (reg < ARRAY_SIZE(GENERAL_REGS))
			set_reg(copy, GENERAL_REGS[reg], value);
		else if (reg >= PERF_REG_X86_R8)
			set_reg(copy, CPU_R8 + reg - PERF_REG_X86_R8, value);
		else if (reg == PERF_REG_X86_IP)
			copy->state.ip = value;
		else if (reg == PERF_REG_X86_FLAGS)
			copy->state.flags = value;
	}
	copy->addr = copy->state.regs[CPU_SP];
	return true;
}
