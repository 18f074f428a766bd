/*
 * What bpfprof knows of one instruction set, as a table. A file or a recording chooses its table by
 * ELF's e_machine, so code that is written against this header serves every architecture, whichever
 * one it runs on. Each architecture fills in its tables from a folder of its own, and arch.c lists
 * them.
 */
#pragma once

#include "base/memory.h"
#include "bpf/types.h"

/* Some machine code, and where it lies. */
struct code_span {
	const uint8_t *bytes;
	size_t size;
	uint64_t addr;
};

/* Where control goes from an instruction. */
enum code_flow {
	FLOW_NEXT,
	FLOW_CONDITIONAL,
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_SYSTEM, /* enters the kernel, and may come back */
	FLOW_STOP,   /* never goes on */
};

/* Whether the next instruction can follow, at once or after a call. */
static inline bool code_flow_goes_on(enum code_flow flow)
{
	return flow != FLOW_JUMP && flow != FLOW_INDIRECT_JUMP && flow != FLOW_RETURN &&
	       flow != FLOW_STOP;
}

/* As much of an instruction as is needed to step over it and to follow it. */
struct instruction_outline {
	uint64_t target; /* of a direct jump or call; else 0 */
	enum code_flow flow;
	uint8_t length;
};

/* An instruction as it stays across builds: without addresses, registers or stack offsets. */
struct instruction_shape {
	uint32_t hash;
	uint8_t length;
	bool is_padding;
	bool may_miss; /* the cache, since it touches more than the stack or a scalar global */
};

/* A register that has none of the slots of struct cpu_state stands for one of these. */
enum {
	SLOT_NONE = REG_SLOTS,
	SLOT_IP,
	SLOT_FLAGS,
};

/* The slot of each register, by the number that some format gives it. */
struct register_map {
	const uint8_t *slots;
	size_t count;
};

static inline uint8_t register_map_slot(const struct register_map *map, uint64_t number)
{
	return number < map->count ? map->slots[number] : SLOT_NONE;
}

struct arch {
	uint16_t machine;	   /* ELF's e_machine */
	const char *uname_pattern; /* fits what `uname -m` prints there, as fnmatch() sees it */
	uint8_t word_size;	   /* of the stack and the registers, in bytes */
	const struct arch *other_width; /* the 32-bit or 64-bit mode of the same CPUs, or NULL */

	struct register_map dwarf_regs, perf_regs;
	uint64_t perf_regs_to_copy; /* the sample_regs_user to ask for with a copy of the stack */

	/* These yield false if `addr` is outside the code, or no valid instruction starts there. */
	bool (*decode)(const struct arch *arch, struct code_span code, uint64_t addr,
		       struct instruction_outline *out);
	/* As a disassembler prints it, but a direct jump or call is printed without its target. */
	bool (*format)(const struct arch *arch, struct code_span code, uint64_t addr, char *text,
		       size_t size);
	/* Numbers a little above `load_base` are taken for addresses, unless that is 0. */
	bool (*shape)(const struct arch *arch, struct code_span code, uint64_t addr,
		      uint64_t load_base, struct instruction_shape *out);

	/* Each of these parts is declared beside the code that uses it. */
	const struct arch_unwind *unwind;   /* unwind/unwind_arch.h */
	const struct arch_linking *linking; /* elf/elf_plt.h */
	const struct arch_data *data;	    /* data/data_step.h; NULL if data is not traced */
	const struct arch_kernel *kernel;   /* kernel/kernel_arch.h; ask only arch_host() */

	/* What some of its PMUs do that perf's generic interface does not tell. */
	uint64_t branch_sampling_event; /* 0, or the only raw event with branch records on some */
	const char *precise_pmu_prefix; /* NULL, or how the names start of those always precise */

	/* The model of the CPU that runs this program, to be freed. Ask only arch_host(). */
	char *(*cpu_name)(void);
};

/* These yield NULL for an architecture that has no table. */
const struct arch *arch_for(uint16_t machine);
const struct arch *arch_named(const char *uname_machine);

/* The architecture that this program was built for. */
const struct arch *arch_host(void);
