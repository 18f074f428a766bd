#include "tests/support/process_tracer.h"

#include "base/array.h"
#include "base/file.h"
#include "bpf/x86/trace_run.h"
#include "capture/x86_emulator/op_table.h"
#include "process/maps_parser.h"
#include "process/procfs.h"

enum {
	CAPACITY = 1 << 21,
	EXPLORE_BUDGET = 64
};

struct copied_code {
	uint64_t start;
	struct trace_span span;
	uint8_t *bytes;
};

struct process_tracer {
	struct tracer tracer; /* first, so that the host's functions can find the rest */
	pid_t pid;
	struct trace_region *mappings; /* growable array */
	struct copied_code *code;      /* growable array */
	struct op_table table;
};

static struct process_tracer *host_of(struct tracer *t)
{
	return (struct process_tracer *)t;
}

static void read_mappings(struct process_tracer *host)
{
	AUTO_FREE char *text = file_read_text("/proc/%d/maps", host->pid);
	struct maps_parser parser = { text, text ? text + strlen(text) : NULL };
	struct maps_line line;

	while (text && maps_parser_next(&parser, &line)) {
		struct trace_region region = { .start = line.start, .size = line.end - line.start };

		region.access = (line.is_readable ? REGION_READ : 0) |
				(line.is_writable ? REGION_WRITE : 0) |
				(line.is_executable && !line.is_writable ? REGION_FIXED_CODE : 0);
		arrput(host->mappings, region);
	}
}

SHARED_INLINE bool host_find_region(struct tracer *t, __u64 addr, struct trace_region *out)
{
	struct process_tracer *host = host_of(t);

	if (!arrlenu(host->mappings))
		read_mappings(host);
	array_for_each(region, host->mappings) {
		if (addr - region->start < region->size) {
			*out = *region;
			return true;
		}
	}
	return false;
}

static const struct copied_code *code_of(struct process_tracer *host,
					 const struct trace_region *region)
{
	struct copied_code copy = { .start = region->start };

	array_for_each(code, host->code)
		if (code->start == region->start && code->span.size == region->size)
			return code;
	op_table_new_span(&host->table, region->size, &copy.span);
	copy.bytes = xcalloc(region->size, 1);
	procfs_read_memory(host->pid, region->start, copy.bytes, region->size);
	arrput(host->code, copy);
	return &arrlast(host->code);
}

SHARED_INLINE bool host_find_span(struct tracer *t, struct trace_region *region)
{
	region->span = code_of(host_of(t), region)->span;
	return true;
}

SHARED_INLINE bool host_read_line(struct tracer *t, __u64 addr, __u8 *out)
{
	return procfs_read_memory(host_of(t)->pid, addr, out, TRACE_LINE_BYTES) == TRACE_LINE_BYTES;
}

SHARED_INLINE struct trace_op *host_op(struct tracer *t, __u32 position)
{
	return &host_of(t)->table.memory.ops[position];
}

SHARED_INLINE __u32 host_slot(struct tracer *t, __u32 hash)
{
	return host_of(t)->table.memory.slots[hash % (CAPACITY * TRACE_SLOTS_PER_OP)];
}

struct process_tracer *process_tracer_new(pid_t pid)
{
	struct process_tracer *host = NEW(struct process_tracer);

	host->pid = pid;
	host->table.memory = (struct op_memory){
		.ops = xcalloc(CAPACITY, sizeof(struct trace_op)),
		.slots = xcalloc(CAPACITY, TRACE_SLOTS_PER_OP * sizeof(uint32_t)),
		.capacity = CAPACITY,
	};
	return host;
}

void process_tracer_free(struct process_tracer *host)
{
	if (!host)
		return;
	process_tracer_forget_code(host);
	arrfree(host->code);
	arrfree(host->mappings);
	free(host->table.memory.ops);
	free(host->table.memory.slots);
	op_table_clear(&host->table);
	free(host);
}

void process_tracer_forget_mappings(struct process_tracer *host)
{
	arrclear(host->mappings);
	host->tracer.data_regions.count = 0;
}

/* The next copy gets new places, so what the table holds is simply never found again. */
void process_tracer_forget_code(struct process_tracer *host)
{
	array_for_each(code, host->code)
		free(code->bytes);
	arrclear(host->code);
}

static bool translate_missing_code(struct process_tracer *host)
{
	struct tracer *t = &host->tracer;
	const struct copied_code *code =
		code_of(host, find_region(t, t->scalars[SCALAR_IP].bits, true));
	struct x86_code segment = { code->bytes, code->span.size, code->span.base, false };

	return op_table_explore(&host->table, &segment, t->scalars[SCALAR_IP].bits - t->code_bias,
				EXPLORE_BUDGET);
}

const struct tracer *process_tracer_run(struct process_tracer *host, const struct cpu_state *state,
					tracer_hook *prepare, const void *context)
{
	struct tracer *t = &host->tracer;

	do {
		trace_begin(t, state);
		if (prepare)
			prepare(t, context);
		for (int round = 0; round < TRACE_ROUNDS && !t->end; round++)
			t->end = trace_round(t);
		trace_finish(t);
	} while (t->end == TRACE_NOT_DECODED && translate_missing_code(host));
	return t;
}

unsigned long long *ptrace_reg(struct user_regs_struct *regs, enum cpu_reg reg)
{
	unsigned long long *all[CPU_REG_COUNT] = {
		&regs->rax, &regs->rdx, &regs->rcx, &regs->rbx, &regs->rsi, &regs->rdi,
		&regs->rbp, &regs->rsp, &regs->r8,  &regs->r9,	&regs->r10, &regs->r11,
		&regs->r12, &regs->r13, &regs->r14, &regs->r15,
	};

	return all[reg];
}

struct cpu_state state_from_ptrace(struct user_regs_struct *regs)
{
	struct cpu_state state = { .ip = regs->rip,
				   .flags = regs->eflags,
				   .thread_pointer = regs->fs_base };

	for (int reg = 0; reg < CPU_REG_COUNT; reg++)
		state.regs[reg] = *ptrace_reg(regs, reg);
	return state;
}
