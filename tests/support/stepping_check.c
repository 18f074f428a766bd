#include "tests/support/stepping_check.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "binary/x86/x86.h"
#include "process/procfs.h"
#include "tests/support/process_tracer.h"

struct child {
	pid_t pid;
	struct user_regs_struct regs;
};

/* Returns the signal that stopped the child, or 0 once it has ended. */
static int wait_for_stop(struct child *child)
{
	int status;

	if (waitpid(child->pid, &status, 0) < 0 || !WIFSTOPPED(status)) {
		child->pid = 0;
		return 0;
	}
	ptrace(PTRACE_GETREGS, child->pid, NULL, &child->regs);
	return WSTOPSIG(status);
}

static bool start(struct child *child, char *const *argv)
{
	child->pid = fork();
	if (child->pid == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execvp(argv[0], argv);
		_exit(127);
	}
	return child->pid > 0 && wait_for_stop(child) == SIGTRAP &&
	       ptrace(PTRACE_SETOPTIONS, child->pid, NULL, PTRACE_O_EXITKILL) == 0;
}

static bool run_for(struct child *child, unsigned duration_us)
{
	ptrace(PTRACE_CONT, child->pid, NULL, NULL);
	usleep(duration_us);
	kill(child->pid, SIGSTOP);
	return wait_for_stop(child);
}

static bool decode_at(pid_t pid, uint64_t addr, struct x86_instruction *out)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct x86_code code = { bytes, procfs_read_memory(pid, addr, bytes, sizeof(bytes)), addr,
				 false };

	return x86_decode(&code, addr, out);
}

static bool step_to_branch(struct child *child, struct branch_entry *out)
{
	static const uint64_t types[FLOW_STOP + 1] = {
		[FLOW_CONDITIONAL] = PERF_BR_COND,	 [FLOW_JUMP] = PERF_BR_UNCOND,
		[FLOW_INDIRECT_JUMP] = PERF_BR_IND,	 [FLOW_CALL] = PERF_BR_CALL,
		[FLOW_INDIRECT_CALL] = PERF_BR_IND_CALL, [FLOW_RETURN] = PERF_BR_RET,
	};
	struct x86_instruction instruction;

	do {
		if (!decode_at(child->pid, child->regs.rip, &instruction) ||
		    ptrace(PTRACE_SINGLESTEP, child->pid, NULL, NULL) < 0 ||
		    wait_for_stop(child) != SIGTRAP)
			return false;
	} while (!types[instruction.flow] ||
		 (instruction.flow == FLOW_CONDITIONAL &&
		  child->regs.rip == instruction.addr + instruction.length));
	*out = (struct branch_entry){ instruction.addr, child->regs.rip,
				      types[instruction.flow] << TRACE_TYPE_SHIFT };
	return true;
}

static void print_instruction(const char *what, pid_t pid, uint64_t addr)
{
	struct x86_instruction instruction;
	char text[128] = "?";

	if (decode_at(pid, addr, &instruction))
		x86_format(&instruction, text, sizeof(text));
	printf("%s %#lx: %s\n", what, addr, text);
}

static void compare(struct child *child, const struct tracer *t, struct stepping_totals *totals)
{
	totals->records += t->record_count;
	for (size_t i = 0; i < t->record_count; i++) {
		const struct branch_entry *emulated = traced_branch(t, i);
		struct branch_entry real = { 0 };

		if (!step_to_branch(child, &real) || real.from != emulated->from ||
		    real.to != emulated->to || real.flags != emulated->flags) {
			print_instruction("differs: emulated", child->pid, emulated->from);
			print_instruction("         executed", child->pid, real.from);
			return;
		}
		totals->identical_records++;
	}
	for (int reg = 0; reg < CPU_REG_COUNT && t->end == TRACE_FULL; reg++)
		totals->wrong_registers +=
			!value_admits(t->scalars[reg], *ptrace_reg(&child->regs, reg));
}

static void check_point(struct child *child, struct process_tracer *host,
			const struct stepping_config *config, struct stepping_totals *totals)
{
	struct cpu_state state = state_from_ptrace(&child->regs);

	process_tracer_forget_mappings(host);

	const struct tracer *t = process_tracer_run(host, &state, NULL, NULL);
	if (config->lists_ends && t->end != TRACE_FULL) {
		printf("end %u after %u records", t->end, t->record_count);
		print_instruction(" at", child->pid, t->scalars[SCALAR_IP].bits);
	}
	totals->points++;
	totals->ends[t->end]++;
	compare(child, t, totals);
}

bool stepping_check(const struct stepping_config *config, struct stepping_totals *totals)
{
	unsigned seed = config->seed;
	struct child child = { 0 };

	*totals = (struct stepping_totals){ 0 };
	while (totals->points < config->points) {
		if (!start(&child, config->argv))
			return false;

		AUTO(process_tracer) *host = process_tracer_new(child.pid);
		while (child.pid && totals->points < config->points &&
		       run_for(&child, rand_r(&seed) % (2 * config->mean_gap_us))) {
			bool is_in_system_call = (long long)child.regs.orig_rax >= 0;

			if (!is_in_system_call)
				check_point(&child, host, config, totals);
		}
	}
	if (child.pid && kill(child.pid, SIGKILL) == 0)
		wait_for_stop(&child);
	return true;
}
