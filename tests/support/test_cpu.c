#include "tests/support/test_cpu.h"

#include <cpuid.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum xsave_component {
	XSAVE_XMM = 1,
	XSAVE_YMM_UPPER = 2,
	XSAVE_MASKS = 5,
	XSAVE_ZMM_UPPER = 6,
	XSAVE_ZMM_16_TO_31 = 7,
};

enum {
	XSAVE_MAX_BYTES = 1 << 16,
	XSAVE_XMM_OFFSET = 160,
	XSAVE_ENABLED_OFFSET = 464, /* where ptrace puts XCR0 */
	XSAVE_IN_USE_OFFSET = 512,
	BREAKPOINT = 0xcc,
};

static void transfer_xsave(struct test_cpu *cpu, enum __ptrace_request request)
{
	struct iovec area = { cpu->xsave, cpu->xsave_size };

	if (ptrace(request, cpu->pid, NT_X86_XSTATE, &area) < 0)
		abort();
	cpu->xsave_size = area.iov_len;
}

static void find_components(struct test_cpu *cpu)
{
	static const int optional[] = { XSAVE_YMM_UPPER, XSAVE_MASKS, XSAVE_ZMM_UPPER,
					XSAVE_ZMM_16_TO_31 };
	unsigned size, unused[2];

	cpu->xsave_offsets[XSAVE_XMM] = XSAVE_XMM_OFFSET;
	cpu->xsave[XSAVE_IN_USE_OFFSET] |= 1 << XSAVE_XMM;
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
		if (!(cpu->xsave[XSAVE_ENABLED_OFFSET] >> optional[i] & 1))
			continue;
		__cpuid_count(0xd, optional[i], size, cpu->xsave_offsets[optional[i]], unused[0],
			      unused[1]);
		cpu->xsave[XSAVE_IN_USE_OFFSET] |= 1 << optional[i];
	}
}

struct test_cpu *test_cpu_new(void)
{
	struct test_cpu *cpu = NEW(struct test_cpu);

	cpu->code = mmap(NULL, 4 * (size_t)PAGE_BYTES, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	cpu->data = cpu->code + 2 * (size_t)PAGE_BYTES;
	memset(cpu->code, BREAKPOINT, PAGE_BYTES);
	cpu->pid = fork();
	if (cpu->pid == 0) {
		mprotect(cpu->code, 4 * (size_t)PAGE_BYTES, PROT_NONE);
		mprotect(cpu->code, PAGE_BYTES, PROT_READ | PROT_EXEC);
		mprotect(cpu->data, TEST_DATA_BYTES, PROT_READ | PROT_WRITE);
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			raise(SIGSTOP);
		_exit(1);
	}
	waitpid(cpu->pid, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, cpu->pid, NULL, PTRACE_O_EXITKILL);
	ptrace(PTRACE_GETREGS, cpu->pid, NULL, &cpu->regs);
	cpu->regs.orig_rax = -1; /* no system call to restart */
	cpu->xsave = xcalloc(cpu->xsave_size = XSAVE_MAX_BYTES, 1);
	transfer_xsave(cpu, PTRACE_GETREGSET);
	find_components(cpu);
	cpu->first_xsave = memory_copy(cpu->xsave, cpu->xsave_size);
	return cpu;
}

void test_cpu_free(struct test_cpu *cpu)
{
	kill(cpu->pid, SIGKILL);
	waitpid(cpu->pid, NULL, 0);
	munmap(cpu->code, 4 * (size_t)PAGE_BYTES);
	free(cpu->xsave);
	free(cpu->first_xsave);
	free(cpu);
}

static uint64_t *saved_word(const struct test_cpu *cpu, enum xsave_component component, size_t word)
{
	uint32_t offset = cpu->xsave_offsets[component];

	return offset ? (uint64_t *)(cpu->xsave + offset) + word : NULL;
}

static uint64_t *saved_lane(const struct test_cpu *cpu, size_t vector, size_t lane)
{
	if (vector >= 16)
		return saved_word(cpu, XSAVE_ZMM_16_TO_31, (vector - 16) * 8 + lane);
	if (lane >= 4)
		return saved_word(cpu, XSAVE_ZMM_UPPER, vector * 4 + lane - 4);
	return saved_word(cpu, lane < 2 ? XSAVE_XMM : XSAVE_YMM_UPPER, vector * 2 + lane % 2);
}

bool test_cpu_has_lane(const struct test_cpu *cpu, size_t vector, size_t lane)
{
	return saved_lane(cpu, vector, lane);
}

static void copy_word(uint64_t *saved, uint64_t *ours, bool to_cpu)
{
	if (saved)
		*(to_cpu ? saved : ours) = *(to_cpu ? ours : saved);
}

static void copy_vectors(struct test_cpu *cpu, struct machine_state *state, bool to_cpu)
{
	for (size_t vector = 0; vector < TEST_VECTORS; vector++)
		for (size_t lane = 0; lane < VECTOR_LANES; lane++)
			copy_word(saved_lane(cpu, vector, lane), &state->vectors[vector][lane],
				  to_cpu);
	for (size_t mask = 0; mask < TEST_MASKS; mask++)
		copy_word(saved_word(cpu, XSAVE_MASKS, mask), &state->masks[mask], to_cpu);
}

void test_cpu_load(struct test_cpu *cpu, const uint8_t *code, size_t size,
		   const struct machine_state *state)
{
	memset(cpu->code, BREAKPOINT, TEST_CODE_BYTES);
	memcpy(cpu->code, code, size);
	memcpy(cpu->data, state->data, TEST_DATA_BYTES);
}

bool test_cpu_run(struct test_cpu *cpu, struct machine_state *state, bool single_step)
{
	struct user_regs_struct regs = cpu->regs;
	int status;

	for (int reg = 0; reg < CPU_REG_COUNT; reg++)
		*ptrace_reg(&regs, reg) = state->cpu.regs[reg];
	regs.rip = state->cpu.ip;
	regs.eflags = state->cpu.flags;
	regs.fs_base = state->cpu.thread_pointer;
	memcpy(cpu->xsave, cpu->first_xsave, cpu->xsave_size);
	copy_vectors(cpu, state, true);
	transfer_xsave(cpu, PTRACE_SETREGSET);
	if (ptrace(PTRACE_SETREGS, cpu->pid, NULL, &regs) < 0 ||
	    ptrace(single_step ? PTRACE_SINGLESTEP : PTRACE_CONT, cpu->pid, NULL, NULL) < 0 ||
	    waitpid(cpu->pid, &status, 0) < 0 || !WIFSTOPPED(status))
		abort();
	if (WSTOPSIG(status) != SIGTRAP)
		return false;

	ptrace(PTRACE_GETREGS, cpu->pid, NULL, &regs);
	regs.rip -= !single_step; /* back over the breakpoint */
	state->cpu = state_from_ptrace(&regs);
	transfer_xsave(cpu, PTRACE_GETREGSET);
	copy_vectors(cpu, state, false);
	memcpy(state->data, cpu->data, TEST_DATA_BYTES);
	return true;
}
