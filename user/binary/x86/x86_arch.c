#include "binary/x86/x86_arch.h"

#include <elf.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "binary/x86/x86_data_step.h"
#include "binary/x86/x86_kernel.h"
#include "binary/x86/x86_plt.h"
#include "binary/x86/x86_shape.h"
#include "binary/x86/x86_unwind.h"

static const uint8_t dwarf_slots_64[] = {
	CPU_AX, CPU_DX,	 CPU_CX,  CPU_BX,  CPU_SI,  CPU_DI,  CPU_BP,  CPU_SP,  CPU_R8,
	CPU_R9, CPU_R10, CPU_R11, CPU_R12, CPU_R13, CPU_R14, CPU_R15, SLOT_IP,
};

static const uint8_t dwarf_slots_32[] = {
	CPU_AX, CPU_CX, CPU_DX, CPU_BX, CPU_SP, CPU_BP, CPU_SI, CPU_DI, SLOT_IP,
};

/* The six without a slot are CS, SS, DS, ES, FS and GS. */
static const uint8_t perf_slots[] = {
	CPU_AX,	 CPU_BX,     CPU_CX,	CPU_DX,	   CPU_SI,    CPU_DI,	 CPU_BP,    CPU_SP,
	SLOT_IP, SLOT_FLAGS, SLOT_NONE, SLOT_NONE, SLOT_NONE, SLOT_NONE, SLOT_NONE, SLOT_NONE,
	CPU_R8,	 CPU_R9,     CPU_R10,	CPU_R11,   CPU_R12,   CPU_R13,	 CPU_R14,   CPU_R15,
};

enum {
	/* All but DS, ES, FS and GS, which a 64-bit kernel refuses. */
	PERF_REGS_TO_COPY = 0xff0fff,
	AMD_RETIRED_TAKEN_BRANCHES = 0xc4, /* the event of Branch Sampling (BRS), on Zen 3 */
};

/* /proc/cpuinfo has the same name, but reading it interrupts every CPU for its frequency. */
static char *cpu_name(void)
{
	enum {
		BRAND_LEAF = 0x80000002,
		BRAND_LEAVES = 3
	};
	unsigned brand[BRAND_LEAVES + 1][4] = { 0 };
	const char *name = (const char *)brand;

#ifdef __x86_64__
	for (unsigned i = 0; i < BRAND_LEAVES; i++)
		__get_cpuid(BRAND_LEAF + i, &brand[i][0], &brand[i][1], &brand[i][2], &brand[i][3]);
#endif
	return xstrdup(name + strspn(name, " "));
}

const struct arch x86_64_arch = {
	.machine = EM_X86_64,
	.uname_pattern = "x86_64",
	.word_size = 8,
	.other_width = &x86_32_arch,
	.dwarf_regs = { dwarf_slots_64, ARRAY_SIZE(dwarf_slots_64) },
	.perf_regs = { perf_slots, ARRAY_SIZE(perf_slots) },
	.perf_regs_to_copy = PERF_REGS_TO_COPY,
	.decode = x86_outline,
	.format = x86_format_for_listing,
	.shape = x86_shape,
	.unwind = &x86_64_unwind,
	.linking = &x86_64_linking,
	.data = &x86_64_data,
	.kernel = &x86_64_kernel,
	.branch_sampling_event = AMD_RETIRED_TAKEN_BRANCHES,
	.precise_pmu_prefix = "ibs_", /* AMD's Instruction-Based Sampling */
	.cpu_name = cpu_name,
};

const struct arch x86_32_arch = {
	.machine = EM_386,
	.uname_pattern = "i?86",
	.word_size = 4,
	.other_width = &x86_64_arch,
	.dwarf_regs = { dwarf_slots_32, ARRAY_SIZE(dwarf_slots_32) },
	.perf_regs = { perf_slots, ARRAY_SIZE(perf_slots) },
	.decode = x86_outline,
	.format = x86_format_for_listing,
	.shape = x86_shape,
	.unwind = &x86_32_unwind,
	.linking = &x86_32_linking,
};
